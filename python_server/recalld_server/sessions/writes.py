"""PushTurn, Ingest, PopMessage and Clear."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import psycopg

from recalld.v1 import errors_pb2 as reasons
from recalld.v1 import persistent_memory_pb2 as api
from recalld_server.db.pool import BULK_TIMEOUT, Database, Transaction
from recalld_server.db.receipts import Receipt, Reply, with_final_ids, write_once
from recalld_server.errors import CallError, invalid, shown
from recalld_server.events.actions import Action
from recalld_server.providers.embedders.service import Embeddings
from recalld_server.requests.caller import Caller
from recalld_server.requests.checks import check_identifier
from recalld_server.sessions import lifecycle, replies
from recalld_server.sessions.append import (
    Appended,
    NewMessages,
    NewTurn,
    new_turn_id,
)
from recalld_server.sessions.drafts import MessageDraft, MessageReader, text_to_embed
from recalld_server.sessions.entries import EMBEDDING_JOBS, IN_SCOPE, Stored, pages_between
from recalld_server.sessions.extraction_trigger import trigger_for
from recalld_server.sessions.profile_upkeep import delete_sentences
from recalld_server.sessions.session import (
    EVEN_IF_EXPIRED,
    MAX_ENTRY_ID,
    SessionHead,
    SessionRef,
)
from recalld_server.sessions.state import State, StateWrite
from recalld_server.sessions.summaries import delete_summaries_from
from recalld_server.sessions.ties import update_reaches_back
from recalld_server.sessions.warnings import Warnings
from recalld_server.settings import Settings

_POP = f"""
WITH message AS (DELETE FROM entries t WHERE {IN_SCOPE} AND t.key = %(key)s),
queued AS (DELETE FROM {EMBEDDING_JOBS} AND t.key = %(key)s),
{delete_sentences("t.key = %(key)s")},
turn AS (DELETE FROM turns t WHERE {IN_SCOPE} AND t.key = %(turn)s AND t.first_key = %(key)s)
UPDATE sessions s SET epoch = epoch + 1, message_count = message_count - 1,
    turn_count = turn_count - %(turns)s, active_entries = active_entries - 1,
    active_tokens = active_tokens - %(tokens)s, updated_at = now(),
    window_summary = CASE WHEN base + window_summary_through < %(key)s THEN window_summary END
WHERE {EVEN_IF_EXPIRED}
"""


@dataclass(slots=True)
class SessionWrites:
    db: Database
    reader: MessageReader
    embeddings: Embeddings
    after_append: Callable[[SessionRef, Appended], None]
    settings: Settings

    @property
    def embedder_number(self) -> int:
        return self.embeddings.embedder_number

    async def push_turn(self, request: api.PushTurnRequest, caller: Caller) -> api.PushTurnResponse:
        session, given = SessionRef.of(request.session), request.turn
        check_identifier("turn.id", given.id)
        check_identifier("turn.invocation_id", given.invocation_id)
        if not given.messages:
            raise invalid("turn.messages", "must hold at least one message")
        state = await StateWrite.read(request.session, request.state_update, caller, self.settings)
        drafts = await self.reader.read_all(
            "turn.messages", given.messages, drop_secrets=request.drop_secrets
        )
        turn = NewTurn(given.id or new_turn_id(), given.invocation_id)
        reply = api.PushTurnResponse(turn_id=turn.id, ids=range(1, len(drafts) + 1), created=True)
        reply.warnings.extend(_warnings_of(drafts))
        extraction = trigger_for(self.settings, session.scope.user, turn.invocation_id)
        return await self._append(
            NewMessages(session, drafts, {0: turn}, self.embedder_number, extraction=extraction),
            Receipt.of(request, session.scope.org, session.scope.user),
            reply,
            lambda transaction, head: self._pushed_before(
                transaction, session, head, turn.id, drafts
            ),
            state,
        )

    async def ingest(self, request: api.IngestRequest, caller: Caller) -> api.IngestResponse:
        session = SessionRef.of(request.session)
        check_identifier("invocation_id", request.invocation_id)
        receipt = Receipt.of(request, session.scope.org, session.scope.user)
        state = await StateWrite.read(request.session, request.state_update, caller, self.settings)

        async def without_messages(transaction: Transaction) -> api.IngestResponse:
            if state:
                await state.write_alone(transaction)
            head = await session.head(transaction)
            return api.IngestResponse(epoch=head.epoch if head else 0)

        drafts = await self.reader.read_all(
            "messages", request.messages, drop_secrets=request.drop_secrets
        )
        if not drafts:
            scopes = state.scopes() if state else []
            return await write_once(self.db, receipt, api.IngestResponse, without_messages, *scopes)
        if (last := drafts[-1]).opens_turn and last.vectors is None and not last.entry.name:
            self.embeddings.expect_query(text_to_embed(last.entry))
        turns = {
            place: NewTurn(new_turn_id(), request.invocation_id)
            for place, draft in enumerate(drafts)
            if draft.opens_turn
        }
        extraction = trigger_for(self.settings, session.scope.user, request.invocation_id)
        batch = NewMessages(session, drafts, turns, self.embedder_number, extraction=extraction)

        async def open_first_turn(transaction: Transaction, head: SessionHead) -> None:
            first = {} if head.turn_count else {0: NewTurn(new_turn_id(), request.invocation_id)}
            batch.turns = first | turns

        reply = api.IngestResponse(ids=range(1, len(drafts) + 1), warnings=_warnings_of(drafts))
        return await self._append(batch, receipt, reply, open_first_turn, state)

    async def pop_message(self, request: api.PopMessageRequest) -> api.PopMessageResponse:
        session = SessionRef.of(request.session)
        receipt = Receipt.of(request, session.scope.org, session.scope.user)

        async def write(transaction: Transaction) -> api.PopMessageResponse:
            head = await session.lock(transaction)
            if head is None or not head.message_count:
                return api.PopMessageResponse(epoch=head.epoch if head else 0)
            newest = await _pop(transaction, session, head, replies.room_to_read(request))
            await replies.prepare([newest.entry], request)
            reply = api.PopMessageResponse(message=newest.entry, epoch=head.epoch + 1)
            await receipt.save(transaction, reply, session=session.locator)
            return reply

        return await write_once(self.db, receipt, api.PopMessageResponse, write, session.scope)

    async def clear(self, request: api.ClearRequest) -> api.ClearResponse:
        session = SessionRef.of(request.session)

        async def write(transaction: Transaction) -> api.ClearResponse:
            if (head := await session.lock(transaction)) is None:
                return api.ClearResponse()
            if request.delete_session:
                await lifecycle.delete(transaction, session, Action.SESSION_DELETED)
            else:
                await lifecycle.empty(transaction, session, head)
                await session.record(transaction, Action.SESSION_CLEARED)
                if request.delete_state:
                    await State(session.scope, head.base).delete(transaction)
            return api.ClearResponse(
                messages_deleted=head.message_count,
                summaries_deleted=head.summary_count,
                epoch=head.epoch + 1,
            )

        receipt = Receipt.of(request, session.scope.org, session.scope.user)
        return await write_once(
            self.db, receipt, api.ClearResponse, write, session.scope, timeout=BULK_TIMEOUT
        )

    async def _append(
        self,
        batch: NewMessages,
        receipt: Receipt,
        relative_reply: Reply,
        after_lock: Callable[[Transaction, SessionHead], Awaitable[Reply | None]],
        state: StateWrite | None,
    ) -> Reply:
        """`relative_reply` counts its ids from 1. `after_lock` may answer in place of the write."""
        result, appended = relative_reply.SerializeToString(), None
        if not state:
            with suppress(psycopg.errors.UniqueViolation):
                params = {**receipt.params, "result": result}
                appended = await batch.append_if_plain(self.db, params)

        async def write(transaction: Transaction) -> Reply:
            nonlocal appended
            if state:
                await state.lock(transaction, batch.session.scope)
            ttl = self.settings.default_session_ttl
            head = await lifecycle.open_session(transaction, batch.session, ttl)
            if (earlier := await after_lock(transaction, head)) is not None:
                return earlier
            if state:
                await state.apply(transaction, head)
            appended = await batch.append(transaction, head)
            return with_final_ids(
                type(relative_reply).FromString(result), appended.last_id, appended.epoch
            )

        if appended:
            reply = with_final_ids(relative_reply, appended.last_id, appended.epoch)
        else:
            scopes = state.scopes(batch.session.scope) if state else [batch.session.scope]
            reply = await write_once(self.db, receipt, type(relative_reply), write, *scopes)
        if appended:
            self.after_append(batch.session, appended)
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
                if stored.entry.turn_id == turn_id and await self.reader.is_repeat(stored, again):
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
    await session.record(transaction, Action.MESSAGES_POPPED, [newest.entry.id])
    return newest
