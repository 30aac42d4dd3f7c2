"""A message and its copies are redacted together."""

from collections.abc import Collection, Mapping

from recalld_server.db.pool import Executor
from recalld_server.redaction.messages import redacted_among
from recalld_server.sessions.origins import sessions_sharing
from recalld_server.sessions.session import SessionRef


async def with_copies(
    db: Executor, messages: Mapping[SessionRef, Collection[int]]
) -> dict[SessionRef, set[int]]:
    found: dict[SessionRef, set[int]] = {}
    for session, ids in messages.items():
        for holder, shared in (await sessions_sharing(db, session, ids)).items():
            found.setdefault(holder, set()).update(shared)
    return found


async def redacted_anywhere(db: Executor, session: SessionRef, ids: Collection[int]) -> set[int]:
    """Those of the session's ids whose message, or a copy of it, is redacted."""
    found: set[int] = set()
    for holder, shared in (await sessions_sharing(db, session, ids) if ids else {}).items():
        if head := await holder.head(db):
            found |= await redacted_among(db, holder, head, shared)
    return found
