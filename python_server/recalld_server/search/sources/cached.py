"""Candidates from the scopes' indexes in memory, which are loaded or brought up to date first."""

from recalld_server.search.index.cache import IndexCache
from recalld_server.search.index.scope_index import Snapshot, TooLargeError
from recalld_server.search.sources.base import Candidates, Search


class CachedSource:
    def __init__(self, cache: IndexCache) -> None:
        self._cache = cache

    async def candidates(self, search: Search) -> Candidates | None:
        if not self._cache.can_hold(search.heads):
            return None
        selection, now = search.selection, search.now
        try:
            return _of({h.id: await self._cache.snapshot(selection, h, now) for h in search.heads})
        except TooLargeError:
            return None

    def without_waiting(self, search: Search) -> Candidates | None:
        """The indexes as they are now, which may be out of date."""
        if not self._cache.can_hold(search.heads):
            return None
        snapshots = {}
        for head in search.heads:
            if not (
                snapshot := self._cache.snapshot_if_ready(search.selection, head.id, search.now)
            ):
                return None
            snapshots[head.id] = snapshot
        return _of(snapshots)


def _of(snapshots: dict[str, Snapshot]) -> Candidates:
    views = [view for snapshot in snapshots.values() for view in snapshot.views]
    return Candidates(views, snapshots=snapshots)
