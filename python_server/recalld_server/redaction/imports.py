"""Keeps an import from bringing back what was redacted here since its export was made."""

from collections import defaultdict
from collections.abc import Sequence

from recalld_server.db.pool import Executor
from recalld_server.db.scopes import ScopeRef
from recalld_server.memories.rows import Write
from recalld_server.memories.sources import source_locator
from recalld_server.redaction.copies import redacted_anywhere
from recalld_server.redaction.memories import drop_sources
from recalld_server.sessions.session import SessionRef


async def without_redacted(db: Executor, scope: ScopeRef, writes: Sequence[Write]) -> list[Write]:
    """The memories or revisions that may be stored, without their redacted sources."""
    cited: dict[tuple[str, str], set[int]] = defaultdict(set)
    for source in (source for write in writes for source in write.stamp.sources):
        cited[source.app_name, source.session_id].add(source.entry_id)
    redacted: set[str] = set()
    for (app, session_id), ids in cited.items():
        session = SessionRef.within(ScopeRef.of_app(scope.org, app, scope.user), session_id)
        for entry_id in await redacted_anywhere(db, session, ids):
            redacted.add(source_locator(scope, app, session_id, entry_id))
    allowed = []
    for write in writes:
        # One that is left out keeps its sources, so that a retried transaction leaves it out too.
        stamp = type(write.stamp)()
        stamp.CopyFrom(write.stamp)
        if drop_sources(scope, stamp, redacted):
            write.stamp = stamp
            allowed.append(write)
    return allowed
