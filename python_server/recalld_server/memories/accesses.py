"""Last-accessed times, gathered in memory and written off the request path."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime

from recalld_server.db.connection import Row
from recalld_server.db.pool import Database, Transaction
from recalld_server.db.scopes import ScopeRef
from recalld_server.db.values import array, micros
from recalld_server.search.index.cache import IndexCache

FLUSH_INTERVAL = 1.0
# Times beyond this are dropped while the database is down: they only affect ranking.
_MAX_WAITING = 100_000

# What is being deleted is skipped rather than waited for, so this can't deadlock with a deletion.
_HOLD_SCOPE = """
SELECT id FROM scopes WHERE org_id = %(org)s AND id = %(scope)s FOR KEY SHARE SKIP LOCKED
"""
_HOLD_MEMORIES = """
SELECT key FROM memories WHERE org_id = %(org)s AND scope_id = %(scope)s
AND key = ANY(%(keys)s::bigint[]) ORDER BY key FOR KEY SHARE SKIP LOCKED
"""
_ADVANCE = """
INSERT INTO access_versions AS a (org_id, scope_id, version) VALUES (%(org)s, %(scope)s, 1)
ON CONFLICT (org_id, scope_id) DO UPDATE SET version = a.version + 1 RETURNING version
"""
_SAVE = f"""
WITH saved AS (
    INSERT INTO memory_accesses AS a (org_id, scope_id, key, version, accessed_at)
    SELECT %(org)s, %(scope)s, key, %(version)s, at
    FROM unnest(%(keys)s::bigint[], %(times)s::timestamptz[]) r (key, at)
    ON CONFLICT (org_id, scope_id, key) DO UPDATE
    SET version = excluded.version, accessed_at = greatest(a.accessed_at, excluded.accessed_at)
    RETURNING key, accessed_at
)
SELECT key, {micros("accessed_at")} FROM saved
"""


async def save_accesses(
    transaction: Transaction, scope: ScopeRef, times: Mapping[int, str]
) -> tuple[int, list[Row]]:
    """Takes ISO times by key. Returns the new version of the scope's times, and those saved."""
    ((version,),) = await transaction.rows(_ADVANCE, scope.params)
    held = await transaction.rows(_HOLD_MEMORIES, {**scope.params, "keys": array(times)})
    params = {"keys": array(key for (key,) in held), "times": array(times[key] for (key,) in held)}
    return version, await transaction.rows(_SAVE, {**scope.params, **params, "version": version})


class AccessLog:
    def __init__(self, db: Database, cache: IndexCache) -> None:
        self._db = db
        self._cache = cache
        self._waiting: dict[tuple[str, str, int], float] = {}

    def note(self, org: str, scope: str, key: int, now: float) -> None:
        if len(self._waiting) < _MAX_WAITING:
            self._waiting[org, scope, key] = now

    async def flush(self) -> None:
        waiting, self._waiting = self._waiting, {}
        # The hits of one recall share a time.
        texts = {at: datetime.fromtimestamp(at, UTC).isoformat() for at in set(waiting.values())}
        by_scope: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
        for (org, scope_id, key), at in waiting.items():
            by_scope[org, scope_id][key] = texts[at]
        for names, times in by_scope.items():
            scope = ScopeRef(*names)
            async with self._db.transaction() as transaction:
                await transaction.script("SET LOCAL synchronous_commit = off")
                if not await transaction.rows(_HOLD_SCOPE, scope.params):
                    continue
                version, saved = await save_accesses(transaction, scope, times)
            self._cache.note_accesses(scope, version, saved)
