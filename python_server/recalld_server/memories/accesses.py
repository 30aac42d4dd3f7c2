"""Last-accessed times, gathered in memory and written off the request path."""

from collections import defaultdict

from recalld_server.db.pool import Database
from recalld_server.db.values import array

FLUSH_INTERVAL = 1.0
# Times beyond this are dropped while the database is away: they are a hint, not data.
_MAX_WAITING = 100_000

# A memory that is being purged is skipped rather than waited for, so this can't deadlock with it.
_LOCK = """
SELECT key FROM memories WHERE org_id = %(org)s AND scope_id = %(scope)s
AND key = ANY(%(keys)s::bigint[]) ORDER BY key FOR KEY SHARE SKIP LOCKED
"""
_SAVE = """
INSERT INTO memory_accesses (org_id, scope_id, key, accessed_at)
SELECT %(org)s, %(scope)s, key, to_timestamp(at)
FROM unnest(%(keys)s::bigint[], %(times)s::float8[]) r (key, at)
ON CONFLICT (org_id, scope_id, key) DO UPDATE
SET accessed_at = greatest(memory_accesses.accessed_at, excluded.accessed_at)
"""


class AccessLog:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._waiting: dict[tuple[str, str, int], float] = {}

    def note(self, org: str, scope: str, key: int, now: float) -> None:
        if len(self._waiting) < _MAX_WAITING:
            self._waiting[org, scope, key] = now

    async def flush(self) -> None:
        waiting, self._waiting = self._waiting, {}
        by_scope: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
        for (org, scope, key), at in waiting.items():
            by_scope[org, scope][key] = at
        for (org, scope), times in by_scope.items():
            params = {"org": org, "scope": scope, "keys": array(times)}
            async with self._db.transaction() as transaction:
                await transaction.script("SET LOCAL synchronous_commit = off")
                keys = [key for (key,) in await transaction.rows(_LOCK, params)]
                params |= {"keys": array(keys), "times": array(times[key] for key in keys)}
                await transaction.rows(_SAVE, params)
