"""A copy of one scope's last-accessed times. They have a version apart from the scope's own."""

from collections.abc import Iterable, Mapping

from recalld_server.db.connection import Row
from recalld_server.db.pool import Database
from recalld_server.db.values import micros
from recalld_server.search.corpus import Head

_BYTES_PER_TIME = 120
_CHANGED = f"""
SELECT key, {micros("accessed_at")} FROM memory_accesses
WHERE org_id = %(org)s AND scope_id = %(scope)s AND version > 0 AND version > (SELECT %(after)s)
"""


class AccessTimes:
    def __init__(self, db: Database, org: str) -> None:
        self._db = db
        self._org = org
        self._version = 0
        self._micros: dict[int, int] = {}

    @property
    def nbytes(self) -> int:
        return len(self._micros) * _BYTES_PER_TIME

    async def as_of(self, head: Head) -> Mapping[int, int]:
        """Microseconds by key, with all that any replica had saved when `head` was read."""
        if self._version < head.access_version:
            params = {"org": self._org, "scope": head.id, "after": self._version}
            self._take(head.access_version, await self._db.rows(_CHANGED, params))
        return self._micros

    def note_saved(self, version: int, saved: Iterable[Row]) -> None:
        """Spares the next search a round trip, unless another replica saved in between."""
        if version == self._version + 1:
            self._take(version, saved)

    def drop(self, key: int) -> None:
        self._micros.pop(key, None)

    def _take(self, version: int, rows: Iterable[tuple[int, int]]) -> None:
        # Answers can overtake each other, and a time only ever moves forward.
        for key, at in rows:
            self._micros[key] = max(at, self._micros.get(key, at))
        self._version = max(version, self._version)
