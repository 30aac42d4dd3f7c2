"""Hydrate, ListSessions and GetStats."""

from collections.abc import AsyncIterator

from recalld.v1 import errors_pb2 as reasons
from recalld.v1 import persistent_memory_pb2 as api
from recalld_server.db.pool import Database, Executor
from recalld_server.db.scopes import ScopeRef
from recalld_server.db.values import to_timestamp
from recalld_server.errors import CallError, invalid
from recalld_server.requests.checks import check_not_negative, effective_limit
from recalld_server.requests.cursors import make_cursor, read_cursor
from recalld_server.runtime.jobs import NOT_SET_ASIDE
from recalld_server.sessions.entries import (
    NO_LARGE_PAYLOAD,
    Stored,
    pages_between,
    pages_of,
    room_for,
)
from recalld_server.sessions.session import (
    HEAD_COLUMNS,
    MAX_ENTRY_ID,
    SESSION_KEYS,
    THIS_SESSION,
    SessionHead,
    SessionRef,
    scope_of,
)
from recalld_server.settings import Settings

# Four identifiers of up to 1 KB each go with every session.
_MAX_PAGE = 800

_WINDOW = f"""
SELECT s.base, s.epoch, coalesce((
    SELECT key - s.base FROM entries WHERE org_id = %(org)s AND scope_id = %(scope)s
    AND key > s.base AND key <= s.base + {MAX_ENTRY_ID} ORDER BY key DESC LIMIT 1
), 0), w.first_key, s.base + s.turn_count - w.first_turn + 1
FROM sessions s, LATERAL (
    SELECT min(first_key) AS first_key, min(key - reaches_back) AS first_turn FROM turns
    WHERE org_id = %(org)s AND scope_id = %(scope)s
    AND key > s.base + greatest(s.turn_count - %(turns)s, 0) AND key <= s.base + s.turn_count
) w WHERE {THIS_SESSION}
"""
_LIST = f"""
SELECT s.id, {HEAD_COLUMNS} FROM sessions s
WHERE s.org_id = %(org)s AND s.scope_id = %(scope)s AND s.base > %(after)s AND s.message_count > 0
ORDER BY s.base LIMIT %(limit)s
"""
_STATS = f"""
SELECT (
    SELECT count(*) FROM embedding_queue
    WHERE org_id = %(org)s AND scope_id = %(scope)s
    AND key > s.base AND key < s.base + {SESSION_KEYS} AND {NOT_SET_ASIDE}
), {HEAD_COLUMNS} FROM sessions s WHERE {THIS_SESSION}
"""


def changed_during_read(what: str) -> CallError:
    return CallError(
        reasons.ERROR_REASON_CHANGED_DURING_READ, f"{what} while it was being read: read it again"
    )


async def sessions_after(
    db: Executor, scope: ScopeRef, base: int, limit: int
) -> list[tuple[str, SessionHead]]:
    rows = await db.rows(_LIST, {**scope.params, "after": base, "limit": limit})
    return [(row[0], SessionHead(*row[1:])) for row in rows]


class SessionReads:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._settings = settings

    async def hydrate(self, request: api.HydrateRequest) -> AsyncIterator[api.HydrateResponse]:
        session = SessionRef.of(request.session)
        for field in ("max_turns", "after_id", "through_id"):
            check_not_negative(field, getattr(request, field))
        max_turns = request.max_turns if request.HasField("max_turns") else None
        base, epoch, last_id, first_key = await self._window(session, max_turns)
        first = max(first_key, base + min(request.after_id, MAX_ENTRY_ID) + 1)
        last = base + min(request.through_id or last_id, last_id)
        batches, sent_key = 0, 0
        room = room_for(request.include_large_payloads)
        async for page in pages_between(self._db, session, first, last, room=room):
            yield _to_batch(page, epoch)
            batches, sent_key = batches + 1, page[-1].key
        if not batches:
            yield api.HydrateResponse(epoch=epoch)
        elif sent_key < last and not await self._exists(session, sent_key):
            # The stream ended early, and must not pass for a whole one.
            raise changed_during_read("the session was cleared or popped")

    async def list_sessions(self, request: api.ListSessionsRequest) -> api.ListSessionsResponse:
        if request.session.session_id:
            raise invalid("session.session_id", "must be empty", request.session.session_id)
        limit = min(effective_limit(request.limit, self._settings), _MAX_PAGE)
        scope = scope_of(request.session)
        sessions = await sessions_after(self._db, scope, read_cursor(request, 0), limit + 1)
        reply = api.ListSessionsResponse()
        for session_id, head in sessions[:limit]:
            info = reply.sessions.add(
                session=request.session,
                message_count=head.message_count,
                summary_count=head.summary_count,
                turn_count=head.turn_count,
                created_at=to_timestamp(head.created_at),
                updated_at=to_timestamp(head.updated_at),
            )
            info.session.session_id = session_id
        if len(sessions) > limit:
            reply.next_cursor = make_cursor(request, sessions[limit - 1][1].base)
        return reply

    async def get_stats(self, request: api.GetStatsRequest) -> api.GetStatsResponse:
        if not (rows := await self._db.rows(_STATS, SessionRef.of(request.session).params)):
            return api.GetStatsResponse()
        head = SessionHead(*rows[0][1:])
        return api.GetStatsResponse(
            message_count=head.message_count,
            summary_count=head.summary_count,
            turn_count=head.turn_count,
            active_tokens=head.active_tokens,
            active_entries=head.active_entries,
            pending_embeddings=rows[0][0],
            epoch=head.epoch,
        )

    async def _exists(self, session: SessionRef, key: int) -> bool:
        return bool([_ async for _ in pages_of(self._db, session, [key], room=NO_LARGE_PAYLOAD)])

    async def _window(self, session: SessionRef, turns: int | None) -> tuple[int, int, int, int]:
        """The session's base, epoch and last message's id, and the window's first key."""
        while rows := await self._db.rows(_WINDOW, {**session.params, "turns": turns or 0}):
            base, epoch, last_id, first_key, needed = rows[0]
            if turns is None:
                return base, epoch, last_id, base
            if needed is None or needed <= turns:
                return base, epoch, last_id, first_key or base + SESSION_KEYS
            turns = needed
        return 0, 0, 0, 0


def _to_batch(page: list[Stored], epoch: int) -> api.HydrateResponse:
    batch = api.HydrateResponse(epoch=epoch)
    for stored in page:
        if stored.opens_turn or not batch.turns:
            turn = batch.turns.add(
                id=stored.entry.turn_id,
                invocation_id=stored.invocation_id,
                continued=not stored.opens_turn,
                reaches_back=stored.reaches_back,
            )
        turn.messages.append(stored.entry)
    return batch
