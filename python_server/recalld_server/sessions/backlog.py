"""Embeds entries after they are written. The queue is a table, so it survives and is shared."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from weakref import WeakValueDictionary

from recalld.v1 import persistent_memory_pb2 as api
from recalld.v1.common_pb2 import Entry
from recalld_server.db.pages import within_page
from recalld_server.db.pool import Database
from recalld_server.db.scopes import ScopeRef, user_suffix
from recalld_server.db.values import array, to_json
from recalld_server.providers.embedders.base import EmbedderError, TextRejectedError, Vectors
from recalld_server.providers.embedders.service import (
    EPOCH_IS_CURRENT,
    Embeddings,
    VectorBatch,
    embedder_mismatch,
    embedder_unavailable,
)
from recalld_server.runtime.background import repeat
from recalld_server.sessions.drafts import text_to_embed
from recalld_server.sessions.entries import IN_SCOPE
from recalld_server.sessions.session import SESSION_KEYS, SessionRef, scope_of

log = logging.getLogger(__name__)

_POLL_INTERVAL = 2.0
# Lets a burst of writes become one batch.
_GATHER = 0.1
_BATCH = 128
# After this long, what a dead server had taken is due again.
_LEASE_SECONDS = 30
_EVERYTHING = {"base": 0, "end": 2**63 - 1, "version": 2**63 - 1}

_DUE_SCOPES = f"""
SELECT DISTINCT org_id, scope_id FROM (
    SELECT org_id, scope_id FROM embedding_queue WHERE due_at <= now() AND {EPOCH_IS_CURRENT}
    ORDER BY due_at LIMIT 1000
) due
"""
_USERS_SCOPES = """
SELECT DISTINCT scope_id FROM embedding_queue
WHERE org_id = %(org)s AND right(scope_id, length(%(suffix)s::text)) = %(suffix)s::text
"""
_WAITING = f"""FROM embedding_queue t
WHERE {IN_SCOPE} AND t.key > %(base)s AND t.key < %(end)s AND t.version <= %(version)s"""
_TAKE = f"""
UPDATE embedding_queue t SET due_at = now() + interval '{_LEASE_SECONDS} s'
WHERE {IN_SCOPE} AND t.key = ANY(ARRAY(
    SELECT t.key {_WAITING} AND (t.due_at <= now() OR %(even_if_taken)s)
    ORDER BY t.key LIMIT {_BATCH} FOR UPDATE SKIP LOCKED
)) RETURNING t.key
"""
_THESE = f"{IN_SCOPE} AND t.key = ANY(%(keys)s::bigint[])"
_GENERATION = "SELECT generation FROM scopes WHERE org_id = %(org)s AND id = %(scope)s"
_TEXTS = within_page(f"SELECT t.body, t.key, ({_GENERATION}) FROM entries t WHERE {_THESE}", "key")
_STORE = f"""
UPDATE entries t SET embedding = r.embedding, passages = r.passages,
    embedder_epoch = %(epoch)s, version = %(version)s + r.place
FROM {VectorBatch.BY_KEY} r
WHERE {_THESE} AND t.key = r.key AND t.embedder_epoch IS NULL AND {EPOCH_IS_CURRENT}
"""


async def embed_what_is_accepted(
    embeddings: Embeddings, texts: Sequence[str]
) -> Sequence[Vectors | None]:
    """None for a text that the provider refuses, so that it can't hold up the rest for ever."""
    try:
        return await embeddings.checked_documents(texts, backlog=True)
    except TextRejectedError:
        if len(texts) > 1:
            return [(await embed_what_is_accepted(embeddings, [text]))[0] for text in texts]
    log.warning("the embedder refused an entry; only keywords will find it")
    return [None]


class Backlog:
    def __init__(
        self, db: Database, embeddings: Embeddings, after_write: Callable[[ScopeRef], None]
    ) -> None:
        self.wake = asyncio.Event()
        self._db = db
        self._embeddings = embeddings
        self._after_write = after_write
        self._busy: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    async def run(self) -> None:
        await repeat("background embedding", self._embed_due, _POLL_INTERVAL, self.wake)

    async def size(self) -> int:
        return int((await self._db.rows("SELECT count(*) FROM embedding_queue"))[0][0])

    async def flush(self, request: api.FlushRequest) -> api.FlushResponse:
        """Does the waiting work itself, rather than wait for a server that may be dead."""
        named = request.session
        if not named.session_id:
            params = {"org": named.org_id, "suffix": user_suffix(named.user_id)}
            for (scope_id,) in await self._db.rows(_USERS_SCOPES, params):
                await self._flush(ScopeRef(named.org_id, scope_id), _EVERYTHING)
        elif head := await SessionRef.of(named).head(self._db):
            await self._flush(scope_of(named), {"base": head.base, "end": head.base + SESSION_KEYS})
        return api.FlushResponse()

    async def _flush(self, scope: ScopeRef, keys: dict[str, int]) -> None:
        rows = await self._db.rows(
            "SELECT version FROM scopes WHERE org_id = %(org)s AND id = %(scope)s", scope.params
        )
        bounds = {**keys, "version": rows[0][0] if rows else 0}
        while await self._db.rows(f"SELECT 1 {_WAITING} LIMIT 1", {**scope.params, **bounds}):
            if not await self._embed_batch(scope, bounds):
                await self._embed_batch(scope, bounds, even_if_taken=True)

    async def _embed_due(self) -> bool:
        await asyncio.sleep(_GATHER)
        due = await self._db.rows(_DUE_SCOPES, {"epoch": self._embeddings.epoch})
        done = [await self._embed_batch(ScopeRef(org, scope), _EVERYTHING) for org, scope in due]
        return sum(done) >= _BATCH or len(due) > 1

    async def _embed_batch(
        self, scope: ScopeRef, bounds: dict[str, int], *, even_if_taken: bool = False
    ) -> int:
        async with self._busy.setdefault((scope.org, scope.id), asyncio.Lock()):
            params = {**scope.params, **bounds, "even_if_taken": even_if_taken}
            keys = sorted(key for (key,) in await self._db.rows(_TAKE, params))
            left = keys
            try:
                while left:
                    left = await self._embed_page(scope, left)
            except EmbedderError as error:
                await self._db.rows(
                    f"UPDATE embedding_queue t SET due_at = now() + interval '1 s' WHERE {_THESE}",
                    {**scope.params, "keys": array(left)},
                )
                raise embedder_unavailable(error) from error
            return len(keys)

    async def _embed_page(self, scope: ScopeRef, keys: list[int]) -> list[int]:
        """Embeds as many of the keys as fit a page, and returns the rest."""
        page = await self._db.rows(_TEXTS, {**scope.params, "keys": array(keys)})
        if not page:
            return []
        texts = [text_to_embed(Entry.FromString(row[0])) for row in page]
        embedded = await embed_what_is_accepted(self._embeddings, texts)
        vectors = VectorBatch()
        rows = [
            {"place": place, "key": row[1], **vectors.add(own)}
            for place, (row, own) in enumerate(zip(page, embedded, strict=True), 1)
        ]
        params = {**scope.params, "keys": array(row[1] for row in page)}
        async with self._db.transaction() as transaction:
            # After an erasure, the same keys may belong to other messages.
            if await transaction.rows(f"{_GENERATION} FOR NO KEY UPDATE", params) != [page[0][2:3]]:
                return []
            written = {
                "rows": to_json(rows),
                "vectors": vectors.param,
                "epoch": self._embeddings.epoch,
                "version": await scope.advance(transaction, len(rows)),
            }
            await transaction.rows(_STORE, params | written)
            if not (await transaction.rows(f"SELECT {EPOCH_IS_CURRENT}", written))[0][0]:
                raise embedder_mismatch()
            await transaction.rows(f"DELETE FROM embedding_queue t WHERE {_THESE}", params)
        self._after_write(scope)
        return [key for key in keys if key > page[-1][1]]
