"""Imports a session's turns, messages and summaries, keeping their ids."""

from dataclasses import dataclass, field
from datetime import UTC

from recalld.v1 import admin_pb2 as api
from recalld.v1.common_pb2 import Entry
from recalld.v1.export_pb2 import SessionRecord, TurnRecord
from recalld_server import checks
from recalld_server.admin.import_memories import conflict, tally
from recalld_server.db.pool import Database, Transaction
from recalld_server.db.receipts import Receipt, write_once
from recalld_server.db.scopes import ScopeRef
from recalld_server.db.values import array, json_time
from recalld_server.errors import check_limit, invalid, shown
from recalld_server.sessions.append import Batch, NewTurn
from recalld_server.sessions.drafts import MessageDraft, MessageReader, entry_columns
from recalld_server.sessions.entries import pages_of
from recalld_server.sessions.session import MAX_ENTRY_ID, THIS_SESSION, SessionHead, SessionRef
from recalld_server.sessions.summaries import add_summary

# Leaves an imported session room to go on.
_MAX_LAST_ID = MAX_ENTRY_ID // 2
_MAX_DEPTH = 64
_MAX_SOURCES = 100_000

_SET_HEAD = f"""
UPDATE sessions s SET created_at = %(created_at)s::timestamptz,
    updated_at = %(updated_at)s::timestamptz, last_id = greatest(last_id, %(last_id)s)
WHERE {THIS_SESSION}
"""
_TURNS_TAKEN = "SELECT id FROM turns WHERE org_id = %(org)s AND locator = ANY(%(turns)s::uuid[])"


@dataclass
class SessionImport:
    """Gathers a session's records, and commits them a run of whole turns at a time."""

    db: Database
    reader: MessageReader
    epoch: int
    org: str
    field_name: str
    record: SessionRecord
    outcome: api.ImportResponse
    _messages: list[tuple[int, MessageDraft, NewTurn | None]] = field(default_factory=list)
    _summaries: list[tuple[int, Entry]] = field(default_factory=list)
    _opening: NewTurn | None = None
    _last_message_id: int = 0
    _last_summary_id: int = 0
    _wrote: bool = False

    def __post_init__(self) -> None:
        record = self.record
        checks.check_identifier(f"{self.field_name}.user_id", record.user_id)
        for name in ("app_name", "session_id"):
            checks.check_identifier(
                f"{self.field_name}.{name}", getattr(record, name), required=True
            )
        for name in ("created_at", "updated_at"):
            checks.check_timestamp(f"{self.field_name}.{name}", getattr(record, name))
        checks.check_range(f"{self.field_name}.last_id", record.last_id, 0, _MAX_LAST_ID)
        scope = ScopeRef.of_app(self.org, record.app_name, record.user_id)
        self._session = SessionRef.within(scope, record.session_id)

    def add_turn(self, field_name: str, turn: TurnRecord) -> None:
        checks.check_identifier(f"{field_name}.id", turn.id, required=True)
        checks.check_identifier(f"{field_name}.invocation_id", turn.invocation_id)
        if self._opening:
            raise invalid(field_name, "must not follow a turn that has no message")
        self._opening = NewTurn(turn.id, turn.invocation_id)

    def add_entry(self, field_name: str, entry: Entry) -> None:
        after = self._last_summary_id if entry.depth else self._last_message_id
        checks.check_range(f"{field_name}.id", entry.id, after + 1, self.record.last_id)
        if entry.depth:
            self._summaries.append((entry.id, self._read_summary(field_name, entry)))
            self._last_summary_id = entry.id
            return
        if self._last_summary_id or not (self._opening or self._last_message_id):
            raise invalid(field_name, "must come after its turn and before the summaries")
        draft = self.reader.read(field_name, entry, entry.timestamp)
        self._messages.append((entry.id, draft, self._opening))
        self._opening, self._last_message_id = None, entry.id

    async def commit(self, *, last: bool = False) -> None:
        async def write(transaction: Transaction) -> api.ImportResponse:
            head = await self._session.create_and_lock(transaction)
            if head.last_id and head.created_at != self.record.created_at.ToDatetime(UTC):
                raise conflict(f"session {shown(self._session.id)}")
            done = api.ImportResponse()
            done.imported.messages = await self._write_messages(transaction, head)
            done.imported.summaries = await self._write_summaries(transaction, head)
            if done.imported.ByteSize() or not head.last_id or self._wrote:
                times = {
                    n: json_time(getattr(self.record, n)) for n in ("created_at", "updated_at")
                }
                last_id = self.record.last_id if last else 0
                await transaction.rows(
                    _SET_HEAD, {**self._session.params, **times, "last_id": last_id}
                )
            return done

        done = await write_once(self.db, Receipt(self.org, ""), api.ImportResponse, write)
        self._wrote |= bool(done.imported.ByteSize())
        tally(self.outcome, "messages", done.imported.messages, len(self._messages))
        tally(self.outcome, "summaries", done.imported.summaries, len(self._summaries))
        tally(self.outcome, "sessions", last and self._wrote, last)
        self._messages, self._summaries = [], []

    async def _stored(self, transaction: Transaction, keys: list[int]) -> dict[int, Entry]:
        pages = pages_of(transaction, self._session, keys)
        return {stored.entry.id: stored.entry async for page in pages for stored in page}

    def _check_same(self, entry_id: int, stored: Entry | None, given: Entry) -> None:
        names = ("depth", "role", "name", "content", "payload_json", "summary")
        if stored is None or any(getattr(stored, n) != getattr(given, n) for n in names):
            raise conflict(f"entry {entry_id} of session {shown(self._session.id)}")

    async def _write_messages(self, transaction: Transaction, head: SessionHead) -> int:
        old = [message for message in self._messages if message[0] <= head.last_id]
        stored = await self._stored(transaction, [head.base + entry_id for entry_id, _, _ in old])
        for entry_id, draft, _ in old:
            self._check_same(entry_id, stored.get(entry_id), draft.entry)
        if not (new := self._messages[len(old) :]):
            return 0
        turns = {place: turn for place, (_, _, turn) in enumerate(new) if turn}
        locators = {self._session.turn_locator(turn.id) for turn in turns.values()}
        taken = await transaction.rows(_TURNS_TAKEN, {"org": self.org, "turns": array(locators)})
        if taken or len(locators) < len(turns) or not (head.turn_count or 0 in turns):
            raise conflict(f"a turn of session {shown(self._session.id)}")
        steps = [entry_id - head.last_id for entry_id, _, _ in new]
        drafts = [draft for _, draft, _ in new]
        await Batch(self._session, drafts, turns, self.epoch, steps).append(transaction, head)
        return len(new)

    async def _write_summaries(self, transaction: Transaction, head: SessionHead) -> int:
        ids = [summary_id for summary_id, _ in self._summaries]
        keys = [key for own in ids for key in (head.base + own, head.summary_key(own))]
        stored = await self._stored(transaction, keys)
        for summary_id, summary in self._summaries:
            columns = entry_columns(summary)
            if summary_id in stored or not await add_summary(
                transaction, self._session, head, summary, columns, summary_id
            ):
                self._check_same(summary_id, stored.get(summary_id), summary)
        return len(ids) - len(stored)

    def _read_summary(self, field_name: str, given: Entry) -> Entry:
        checks.check_range(f"{field_name}.depth", given.depth, 1, _MAX_DEPTH)
        info = given.summary
        check_limit(f"{field_name}.summary.source_ids", len(info.source_ids), _MAX_SOURCES, "ids")
        checks.check_identifier(f"{field_name}.summary.summarizer", info.summarizer)
        checks.check_timestamp(f"{field_name}.summary.end_timestamp", info.end_timestamp)
        for name in ("first_message_id", "last_message_id", "message_count"):
            checks.check_range(f"{field_name}.summary.{name}", getattr(info, name), 1, given.id)
        if not given.content.strip():
            raise invalid(f"{field_name}.content", "must not be blank")
        text = Entry(role="summary", content=given.content, token_count=given.token_count)
        text.timestamp.CopyFrom(given.timestamp)
        summary = self.reader.read(field_name, text, given.timestamp).entry
        summary.depth = given.depth
        summary.summary.CopyFrom(info)
        summary.DiscardUnknownFields()
        return summary
