"""The most recently used scopes' indexes, within a bound on memory."""

import asyncio
import threading
from collections import OrderedDict, defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext, suppress

from cachetools import LRUCache

from recalld_server.db.connection import Row
from recalld_server.db.pool import Database
from recalld_server.db.scopes import GENERATION, ScopeRef
from recalld_server.db.values import array
from recalld_server.providers.embedders.service import Embeddings
from recalld_server.quotas import Slots
from recalld_server.search.corpus import Corpus, Head, Selection
from recalld_server.search.index.scope_index import ScopeIndex, Snapshot, TooLargeError
from recalld_server.settings import MIB, Settings

# One of them is only for an org that has no load running.
_COLD_LOADS_AT_ONCE = 4
# Larger loads go one at a time, since none can be evicted until it ends.
_LARGE_LOAD_BYTES = 32 * MIB
_LARGE_LOAD_SHARE = 8
# An agent writes a little between its searches. A bulk load is not worth following.
_WRITES_FOLLOWED_AFTER_A_SEARCH = 12
_MAX_CHANGES_FOLLOWED = 128
_MAX_OUTGROWN = 10_000
# A load that turns out not to fit has evicted everything, so it waits for the scope to shrink.
_SHRINKAGE_BEFORE_RETRY = 0.8
_ROW_BYTES_BESIDE_VECTORS = 600

_WITHOUT_DELETIONS = f"""
SELECT s.id FROM scopes s
JOIN unnest(%(ids)s::text[], %(generations)s::text[], %(versions)s::bigint[])
    AS cached (id, generation, version) ON cached.id = s.id
WHERE s.org_id = %(org)s AND {GENERATION} = cached.generation AND NOT EXISTS (
    SELECT FROM tombstones b
    WHERE b.org_id = %(org)s AND b.scope_id = s.id AND b.version > cached.version
)
"""


class IndexCache:
    def __init__(self, db: Database, embeddings: Embeddings, settings: Settings) -> None:
        self.hits = self.loads = self._bytes = 0
        self._evicting = threading.Lock()
        self.has_work = asyncio.Event()
        self._db = db
        self._embeddings = embeddings
        self._max_bytes = settings.cache_mb * MIB
        row_bytes = 5 * embeddings.dimensions + _ROW_BYTES_BESIDE_VECTORS
        self.max_rows = min(settings.cache_max_rows, self._max_bytes // row_bytes)
        self._large_bytes = min(_LARGE_LOAD_BYTES, self._max_bytes // _LARGE_LOAD_SHARE)
        self._large_rows = self._large_bytes // row_bytes
        self._indexes: OrderedDict[tuple[str, str], ScopeIndex] = OrderedDict()
        self._sizes: dict[tuple[str, str], int] = {}
        # By generation, the sizes from which scopes of long texts are taken not to fit.
        self._outgrown = LRUCache[str, float](_MAX_OUTGROWN)
        # For the background: scopes to catch up with.
        self._written: set[tuple[str, str]] = set()
        self._cold_loads = Slots(_COLD_LOADS_AT_ONCE, reserved=1)
        self._large_load = Slots(1, reserved=0)

    def __len__(self) -> int:
        return len(self._indexes)

    @property
    def nbytes(self) -> int:
        """Metrics read it from a thread, and must not see an addition without its evictions."""
        with self._evicting:
            return self._bytes

    def can_hold(self, heads: list[Head]) -> bool:
        return sum(head.size for head in heads) <= self.max_rows and all(
            head.size < self._outgrown.get(head.generation, 2**62) for head in heads
        )

    def note_write(self, scope: ScopeRef) -> None:
        """Call it after the commit. It only saves the next search some work: each one checks."""
        if index := self._indexes.get(key := (scope.org, scope.id)):
            index.known_stale = True
            if index.writes_to_follow:
                index.writes_to_follow -= 1
                self._written.add(key)
                self.has_work.set()

    async def work_ahead(self) -> None:
        """Catches up with this server's writes, so that the next searches needn't wait for that."""
        while self._written:
            if index := self._indexes.get(self._written.pop()):
                with suppress(TooLargeError):
                    await self._follow(index)

    def note_accesses(self, scope: ScopeRef, version: int, saved: list[Row]) -> None:
        if index := self._indexes.get((scope.org, scope.id)):
            index.accesses.note_saved(version, saved)
            self._account(index)

    def snapshot_if_ready(self, selection: Selection, scope: str, now: float) -> Snapshot | None:
        """The scope as it is held, if that takes no wait and isn't known to be out of date."""
        index = self._indexes.get((selection.org, scope))
        if index is None or not index.version or index.known_stale or index.lock.locked():
            return None
        if snapshot := index.snapshot(selection.condition, now):
            self._searched(selection, scope)
        return snapshot

    async def snapshot(self, selection: Selection, head: Head, now: float) -> Snapshot:
        """The scope at `head` or later. Raises TooLargeError if it doesn't fit."""
        self._searched(selection, head.id)
        async with self._loaded(selection.corpus, selection.org, head) as index:
            while not (snapshot := index.snapshot(selection.condition, now)):
                await index.evaluate(selection.condition)
            return snapshot

    async def drop_deleted(self, only_org: str | None = None) -> None:
        """Forgets the scopes from which anything has been erased, purged or cleared."""
        by_org: dict[str, dict[str, ScopeIndex]] = defaultdict(dict)
        for (org, scope), index in self._indexes.items():
            if only_org in (None, org) and not index.lock.locked():
                by_org[org][scope] = index
        for org, indexes in by_org.items():
            params = {
                "org": org,
                "ids": array(indexes),
                "generations": [index.generation for index in indexes.values()],
                "versions": array(index.version for index in indexes.values()),
            }
            intact = {scope for (scope,) in await self._db.rows(_WITHOUT_DELETIONS, params)}
            for scope in indexes.keys() - intact:
                if not indexes[scope].lock.locked():
                    self._drop((org, scope))

    async def _follow(self, index: ScopeIndex) -> None:
        async with self._updating(index, None):
            if index.known_stale:
                may_go_on = self._growth_check(index, is_large=False)
                await index.catch_up(self._max_bytes, may_go_on, _MAX_CHANGES_FOLLOWED)

    @asynccontextmanager
    async def _loaded(self, corpus: Corpus, org: str, head: Head) -> AsyncIterator[ScopeIndex]:
        """The index at `head` or later, locked."""
        async with self._updating(index := self._held(corpus, org, head.id), head):
            if await self._load_if_small(index, head):
                yield index
                return
        # While it queues, the index can be evicted or erased, and must then be freed.
        del index
        async with self._large_load.holding(org):
            if not self.can_hold([head]):
                raise TooLargeError
            async with self._updating(index := self._held(corpus, org, head.id), head):
                await index.catch_up(self._max_bytes, self._growth_check(index, is_large=True))
                if (org, head.id) in self._indexes:
                    self._indexes.move_to_end((org, head.id))
                yield index

    async def _load_if_small(self, index: ScopeIndex, head: Head) -> bool:
        behind = index.generation != head.generation or index.version < head.version
        if not (behind or index.known_stale):
            return True
        if min(index.changes_behind(head), head.size) > self._large_rows:
            return False
        async with nullcontext() if index.version else self._cold_loads.holding(index.org):
            return await index.catch_up(self._max_bytes, self._growth_check(index, is_large=False))

    def _growth_check(self, index: ScopeIndex, *, is_large: bool) -> Callable[[], bool]:
        """Makes room for a load's pages. Long texts can make few rows into a large load."""
        most = self._sizes.get((index.org, index.scope), 0) + self._large_bytes

        def may_go_on() -> bool:
            if not is_large and index.nbytes > most:
                # It is counted once it is unlocked, when it can be evicted at the same time.
                return False
            self._account(index)
            return is_large or self._bytes <= self._max_bytes

        return may_go_on

    def _held(self, corpus: Corpus, org: str, scope: str) -> ScopeIndex:
        """The scope's index, which is empty if it wasn't held."""
        if (index := self._indexes.get((org, scope))) is None:
            embedder_number, dimensions = (
                self._embeddings.embedder_number,
                self._embeddings.dimensions,
            )
            index = ScopeIndex(
                self._db, corpus, org, scope, embedder_number=embedder_number, dimensions=dimensions
            )
            self._indexes[org, scope] = index
        return index

    def _searched(self, selection: Selection, scope: str) -> ScopeIndex:
        index = self._held(selection.corpus, selection.org, scope)
        self.hits += bool(index.version)
        self.loads += not index.version
        self._indexes.move_to_end((selection.org, scope))
        index.writes_to_follow = _WRITES_FOLLOWED_AFTER_A_SEARCH
        return index

    @asynccontextmanager
    async def _updating(self, index: ScopeIndex, head: Head | None) -> AsyncIterator[None]:
        try:
            async with index.lock:
                yield
        except TooLargeError:
            if head:
                self._outgrown[head.generation] = head.size * _SHRINKAGE_BEFORE_RETRY
            raise
        finally:
            self._account(index)

    def _account(self, index: ScopeIndex) -> None:
        key = (index.org, index.scope)
        with self._evicting:
            if self._indexes.get(key) is index:
                size = index.nbytes
                self._bytes += size - self._sizes.get(key, 0)
                self._sizes[key] = size
            self._evict()

    def _evict(self) -> None:
        while self._bytes > self._max_bytes:
            # One that is loading would take up its memory all the same, only uncounted.
            idle = (key for key, held in self._indexes.items() if not held.lock.locked())
            if (oldest := next(idle, None)) is None:
                break
            self._drop(oldest)

    def _drop(self, key: tuple[str, str]) -> None:
        self._indexes.pop(key, None)
        self._bytes -= self._sizes.pop(key, 0)
