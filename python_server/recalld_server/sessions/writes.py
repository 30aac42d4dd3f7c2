"""PushTurn, Ingest, PopMessage and Clear."""

from collections.abc import Awaitable, Callable, Sequence

import psycopg

from recalld.v1 import errors_pb2 as reasons
from recalld.v1 import persistent_memory_pb2 as api
from recalld_server.db.pool import BULK_TIMEOUT, Database, Transaction
from recalld_server.db.receipts import Receipt, Reply, with_final_ids, write_once
from recalld_server.errors import CallError, invalid, shown
from recalld_server.requests.checks import check_identifier
from recalld_server.sessions.append import (
    Appended,
    Batch,
    NewTurn,
    new_turn_id,
    update_reaches_back,
)
from recalld_server.sessions.drafts import MessageDraft, MessageReader
from recalld_server.sessions.entries import IN_SCOPE, Stored, pages_between, room_for
from recalld_server.sessions.session import (
    MAX_ENTRY_ID,
    SESSION_KEYS,
    THIS_SESSION,
    SessionHead,
    SessionRef,
)
from recalld_server.sessions.summaries import delete_summaries_from
from recalld_server.sessions.warnings import Warnings

_POP = f"""
WITH message AS (DELETE FROM entries t WHERE {IN_SCOPE} AND t.key = %(key)s),
queued AS (DELETE FROM embedding_queue t WHERE {IN_SCOPE} AND t.key = %(key)s),
turn AS (DELETE FROM turns t WHERE {IN_SCOPE} AND t.key = %(turn)s AND t.first_key = %(key)s)
UPDATE sessions s SET epoch = epoch + 1, message_count = message_count - 1,
    turn_count = turn_count - %(turns)s, active_entries = active_entries - 1,
    active_tokens = active_tokens - %(tokens)s, updated_at = now()
WHERE {THIS_SESSION}
"""
_OWN = f"{IN_SCOPE} AND t.key > %(base)s AND t.key < %(end)s"
_CLEAR = f"""
WITH messages AS (DELETE FROM entries t WHERE {_OWN}),
queued AS (DELETE FROM embedding_queue t WHERE {_OWN}),
opened AS (DELETE FROM turns t WHERE {_OWN}),
popped AS (
    UPDATE receipts SET result = %(blank)s, session_locator = NULL
    WHERE org_id = %(org)s AND session_locator = %(session)s::uuid
)
UPDATE sessions s SET epoch = epoch + 1, message_count = 0, summary_count = 0, turn_count = 0,
    compacted_id = 0, active_entries = 0, active_tokens = 0, updated_at = now()
WHERE {THIS_SESSION}
"""


class SessionWrites:
    def __init__(
        self,
        db: Database,
        reader: MessageReader,
        epoch: int,
        after_append: Callable[[SessionRef, Appended], None],
    ) -> None:
        self._db = db
        self._reader = reader
        self._epoch = epoch
        self._after_append = after_append

    async def push_turn(self, request: api.PushTurnRequest) -> api.PushTurnResponse:
        session, given = SessionRef.of(request.session), request.turn
        check_identifier("turn.id", given.id)
        check_identifier("turn.invocation_id", given.invocation_id)
        if not given.messages:
            raise invalid("turn.messages", "must hold at least one message")
        drafts = await self._reader.read_all("turn.messages", given.messages)
        turn = NewTurn(given.id or new_turn_id(), given.invocation_id)
        reply = api.PushTurnResponse(turn_id=turn.id, ids=range(1, len(drafts) + 1), created=True)
        reply.warnings.extend(_warnings_of(drafts))
        return await self._append(
            Batch(session, drafts, {0: turn}, self._epoch),
            Receipt.of(request, session.scope.org, session.scope.user),
            reply,
            lambda transaction, head: self._pushed_before(
                transaction, session, head, turn.id, drafts
            ),
        )

    async def ingest(self, request: api.IngestRequest) -> api.IngestResponse:
        session = SessionRef.of(request.session)
        check_identifier("invocation_id", request.invocation_id)
        receipt = Receipt.of(request, session.scope.org, session.scope.user)

        async def nothing(transaction: Transaction) -> api.IngestResponse:
            head = await session.head(transaction)
            return api.IngestResponse(epoch=head.epoch if head else 0)

        if not (drafts := await self._reader.read_all("messages", request.messages)):
            return await write_once(self._db, receipt, api.IngestResponse, nothing)
        turns = {
            place: NewTurn(new_turn_id(), request.invocation_id)
            for place, draft in enumerate(drafts)
            if draft.opens_turn
        }
        batch = Batch(session, drafts, turns, self._epoch)

        async def open_first_turn(transaction: Transaction, head: SessionHead) -> None:
            first = {} if head.turn_count else {0: NewTurn(new_turn_id(), request.invocation_id)}
            batch.turns = first | turns

        reply = api.IngestResponse(ids=range(1, len(drafts) + 1), warnings=_warnings_of(drafts))
        return await self._append(batch, receipt, reply, open_first_turn)

    async def pop_message(self, request: api.PopMessageRequest) -> api.PopMessageResponse:
        session = SessionRef.of(request.session)
        receipt = Receipt.of(request, session.scope.org, session.scope.user)

        async def write(transaction: Transaction) -> api.PopMessageResponse:
            head = await session.lock(transaction)
            if head is None or not head.message_count:
                return api.PopMessageResponse(epoch=head.epoch if head else 0)
            newest = await _pop(
                transaction, session, head, room_for(request.include_large_payloads)
            )
            reply = api.PopMessageResponse(message=newest.entry, epoch=head.epoch + 1)
            await receipt.save(transaction, reply, session=session.locator)
            return reply

        return await write_once(self._db, receipt, api.PopMessageResponse, write)

    async def clear(self, request: api.ClearRequest) -> api.ClearResponse:
        session = SessionRef.of(request.session)

        async def write(transaction: Transaction) -> api.ClearResponse:
            if (head := await session.lock(transaction)) is None:
                return api.ClearResponse()
            blank = api.PopMessageResponse(epoch=head.epoch + 1).SerializeToString()
            await transaction.rows(_CLEAR, {**session.params, **head.params, "blank": blank})
            await session.scope.record_deletions(
                transaction,
                [(head.base, head.base + SESSION_KEYS - 1)],
                growth=-(head.message_count + head.summary_count),
            )
            return api.ClearResponse(
                messages_deleted=head.message_count,
                summaries_deleted=head.summary_count,
                epoch=head.epoch + 1,
            )

        receipt = Receipt.of(request, session.scope.org, session.scope.user)
        return await write_once(self._db, receipt, api.ClearResponse, write, timeout=BULK_TIMEOUT)

    async def _append(
        self,
        batch: Batch,
        receipt: Receipt,
        relative_reply: Reply,
        after_lock: Callable[[Transaction, SessionHead], Awaitable[Reply | None]],
    ) -> Reply:
        """`relative_reply` counts its ids from 1. `after_lock` may answer in place of the write."""
        result = relative_reply.SerializeToString()
        try:
            appended = await batch.append_if_plain(self._db, {**receipt.params, "result": result})
        except psycopg.errors.UniqueViolation:
            appended = None

        async def write(transaction: Transaction) -> Reply:
            nonlocal appended
            head = await batch.session.create_and_lock(transaction)
            if (earlier := await after_lock(transaction, head)) is not None:
                return earlier
            appended = await batch.append(transaction, head)
            return with_final_ids(
                type(relative_reply).FromString(result), appended.last_id, appended.epoch
            )

        if appended:
            reply = with_final_ids(relative_reply, appended.last_id, appended.epoch)
        else:
            reply = await write_once(self._db, receipt, type(relative_reply), write)
        if appended:
            self._after_append(batch.session, appended)
        return reply

    async def _pushed_before(
        self,
        transaction: Transaction,
        session: SessionRef,
        head: SessionHead,
        turn_id: str,
        drafts: Sequence[MessageDraft],
    ) -> api.PushTurnResponse | None:
        """The turn may have grown since, but it must still start with all of these messages."""
        if (first := await session.first_key_of_turn(transaction, turn_id)) is None:
            return None
        reply = api.PushTurnResponse(
            turn_id=turn_id, epoch=head.epoch, warnings=_warnings_of(drafts)
        )
        async for page in pages_between(transaction, session, first, first + len(drafts) - 1):
            for stored in page:
                again = drafts[stored.key - first]
                if stored.entry.turn_id == turn_id and await self._reader.is_repeat(stored, again):
                    reply.ids.append(stored.entry.id)
        if len(reply.ids) < len(drafts):
            raise CallError(
                reasons.ERROR_REASON_TURN_ID_TAKEN,
                f"turn.id {shown(turn_id)} is taken by a turn with other messages",
                field="turn.id",
            )
        return reply


def _warnings_of(drafts: Sequence[MessageDraft]) -> list[str]:
    return Warnings(draft.warning for draft in drafts).lines()


async def _pop(
    transaction: Transaction, session: SessionRef, head: SessionHead, room: int
) -> Stored:
    pages = pages_between(
        transaction,
        session,
        head.base,
        head.base + MAX_ENTRY_ID,
        newest_first=True,
        first_page_rows=1,
        room=room,
    )
    (newest,) = await anext(pages)
    if newest.entry.id <= head.compacted_id:
        await delete_summaries_from(transaction, session, head, newest.key)
    turn = head.base + head.turn_count
    changes = {"turns": int(newest.opens_turn), "tokens": newest.entry.token_count}
    await transaction.rows(_POP, {**session.params, **changes, "key": newest.key, "turn": turn})
    if newest.reaches_back:
        await update_reaches_back(transaction, session, head, turn)
    await session.scope.record_deletions(transaction, [(newest.key, newest.key)], growth=-1)
    return newest
