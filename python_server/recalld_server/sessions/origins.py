"""Where a fork's messages came from.

A copy keeps its original's entry id, and a session's name never gives an id out twice. So a message
and all of its copies are named by that id and the session in which it was first written.
"""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from recalld.v1.common_pb2 import ForkPoint
from recalld_server.db.pool import Executor, Transaction
from recalld_server.db.scopes import ScopeRef
from recalld_server.db.values import array
from recalld_server.sessions.session import (
    EVEN_IF_EXPIRED,
    SESSIONS_IN_SCOPE,
    THIS_SESSION,
    SessionRef,
)

ORIGIN_COLUMNS = "s.id, s.fork_family::text, s.origin_sessions, s.origin_ends"
_HOLDERS = f"""
SELECT {ORIGIN_COLUMNS} FROM sessions s WHERE {SESSIONS_IN_SCOPE} AND s.fork_family IS NOT NULL
AND (s.id = ANY(%(names)s::text[]) OR s.origin_sessions && %(names)s::text[])
ORDER BY s.base
"""
_OF_FORKS = f"""
SELECT {ORIGIN_COLUMNS} FROM sessions s
WHERE s.org_id = %(org)s AND s.locator = ANY(%(locators)s::uuid[]) AND s.copied_through > 0
"""
_JOIN_FAMILY = f"""
UPDATE sessions s SET fork_family = %(family)s::uuid WHERE {EVEN_IF_EXPIRED} AND fork_family IS NULL
"""
_SAVE = f"""
UPDATE sessions s SET fork_family = %(family)s::uuid, parent_locator = %(parent)s::uuid,
    origin_sessions = %(sessions)s::text[], origin_ends = %(ends)s::bigint[],
    copied_through = %(copied_through)s
WHERE {EVEN_IF_EXPIRED}
"""


@dataclass(frozen=True, slots=True)
class Origins:
    session_id: str
    # Shared by all sessions that are related by forks. None if there are none.
    family: str | None = None
    # Each of these sessions wrote the messages up to its end, from after the end before it.
    sessions: Sequence[str] | None = None
    ends: Sequence[int] | None = None

    @classmethod
    async def read(cls, db: Executor, session: SessionRef) -> "Origins":
        sql = f"SELECT {ORIGIN_COLUMNS} FROM sessions s WHERE {THIS_SESSION}"
        rows = await db.rows(sql, session.params)
        return cls(*rows[0]) if rows else cls(session.id)

    @property
    def points(self) -> list[ForkPoint]:
        pairs = zip(self.sessions or (), self.ends or (), strict=True)
        return [ForkPoint(session_id=name, through_id=end) for name, end in pairs]

    def first_written_in(self, entry_id: int) -> str:
        place = bisect_left(self.ends or (), entry_id)
        return [*(self.sessions or ()), self.session_id][place]

    def of_fork(self, session_id: str, family: str, through_id: int) -> "Origins":
        """Those of a new session that copies this one's messages up to that id."""
        if not through_id:
            return Origins(session_id, family)
        whole = bisect_left(self.ends or (), through_id)
        sessions = [*(self.sessions or ())[:whole], self.first_written_in(through_id)]
        return Origins(session_id, family, sessions, [*(self.ends or ())[:whole], through_id])

    async def save(self, transaction: Transaction, session: SessionRef, parent_id: str) -> None:
        params = {
            "family": self.family,
            "parent": session.scope.locator(parent_id) if parent_id else None,
            "sessions": list(self.sessions) if self.sessions else None,
            "ends": array(self.ends) if self.ends else None,
            "copied_through": self.ends[-1] if self.ends else 0,
        }
        await transaction.rows(_SAVE, session.params | params)


async def join_family(transaction: Transaction, session: SessionRef, family: str) -> None:
    """Does nothing to a session that has a family."""
    await transaction.rows(_JOIN_FAMILY, {**session.params, "family": family})


async def sessions_sharing(
    db: Executor, session: SessionRef, ids: Collection[int]
) -> dict[SessionRef, list[int]]:
    """This session and every other that got any of these messages, each with the ids that it got.

    It finds originals as well as copies, and the copies even if `session` has been deleted. A
    session may have expired, or popped or cleared the messages, since. Hold the scope's lock.
    """
    own = await Origins.read(db, session)
    origin = {entry_id: own.first_written_in(entry_id) for entry_id in sorted(ids)}
    found = {session: list(origin)}
    for row in await db.rows(_HOLDERS, {**session.params, "names": list(set(origin.values()))}):
        other = Origins(*row)
        if shared := [n for n, name in origin.items() if other.first_written_in(n) == name]:
            found[SessionRef.within(session.scope, other.session_id)] = shared
    return found


async def original_names(
    db: Executor, scope: ScopeRef, messages: Sequence[tuple[str, int]]
) -> list[tuple[str, int]]:
    """For each message, as (session id, entry id), that of its original if it is a copy."""
    locators = array({scope.locator(session_id) for session_id, _ in messages})
    rows = await db.rows(_OF_FORKS, {"org": scope.org, "locators": locators})
    forks = {row[0]: Origins(*row) for row in rows}
    return [(forks[name].first_written_in(n) if name in forks else name, n) for name, n in messages]
