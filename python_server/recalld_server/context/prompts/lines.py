"""Writes the lines that a window recalls, from their rows as they are now."""

import time
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from datetime import tzinfo
from itertools import groupby
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from recalld.v1 import context_pb2 as api
from recalld.v1.common_pb2 import Entry
from recalld.v1.memory_pb2 import Memory
from recalld_server.background import HEAVY_BYTES, run_by_size
from recalld_server.context.explain import memory_source, message_source
from recalld_server.context.memory_lines import context_memory, memory_line, memory_text
from recalld_server.context.profile import FACTS, PASSING, WISHES, sentence_line
from recalld_server.context.prompts.plan import Line, fingerprint
from recalld_server.context.quotes import quote_line
from recalld_server.context.sections import GAP, is_short
from recalld_server.db.connection import Row
from recalld_server.db.pages import is_cut, within_page
from recalld_server.db.pool import Database
from recalld_server.db.scopes import ScopeRef
from recalld_server.db.values import array, digest
from recalld_server.memories.reach import Reach
from recalld_server.memories.rows import STATE_COLUMNS, UNEXPIRED, dated_at, fill_memory
from recalld_server.memories.validity import FORGOTTEN
from recalld_server.messages.speakers import name_of, role_of, text_of
from recalld_server.profile.withheld import Withheld
from recalld_server.search.corpus import Condition
from recalld_server.sessions.entries import fill_entry
from recalld_server.sessions.rendering import SEPARATOR
from recalld_server.sessions.session import LIVE_SESSION, SESSION_KEYS, SessionRef
from recalld_server.text.excerpts import excerpt_at, spans_of

# The kinds of line.
PINNED, ENDED, SUCCESSOR, MEMORY, QUOTE = "pinned", "ended", "successor", "memory", "quote"
# In the profile: a standing instruction, a fact, a sentence that may not last, and a memory.
IN_PROFILE = WISH, SAID, REMARK, KNOWN = "wish", "said", "remark", "known"
SENTENCE_KINDS = {WISHES: WISH, FACTS: SAID, PASSING: REMARK}
_OF_MESSAGES = (QUOTE, *SENTENCE_KINDS.values())
_CHANGES = "# Changes to memories above"
_HEADINGS = {
    PINNED: "# Pinned memories",
    WISH: WISHES,
    SAID: FACTS,
    KNOWN: FACTS,
    REMARK: PASSING,
    ENDED: _CHANGES,
    SUCCESSOR: _CHANGES,
    MEMORY: "# Memories",
    QUOTE: "# Relevant earlier messages",
}
_PLACES = {kind: [*_HEADINGS.values()].index(title) for kind, title in _HEADINGS.items()}
_LEADS = {ENDED: "- No longer holds: ", SUCCESSOR: "- Now: "}

_WANTED = """unnest(%(scopes)s::text[], %(keys)s::bigint[], %(revisions)s::bigint[])
WITH ORDINALITY w (scope_id, key, revision, place)"""
_IS_WANTED = "t.org_id = %(org)s AND t.scope_id = w.scope_id AND t.key = w.key"
_READABLE = f"{UNEXPIRED} AND NOT {FORGOTTEN} AND t.scope_id = ANY(ARRAY({{reach}})) AND {{filter}}"
_MEMORIES = within_page(
    f"""SELECT t.*, w.place FROM {_WANTED}, LATERAL (
        SELECT t.body, {STATE_COLUMNS}, (
            SELECT body FROM memory_revisions r WHERE r.org_id = %(org)s
            AND r.scope_id = t.scope_id AND r.key = t.key AND r.revision = w.revision
        ) AS earlier FROM memories t WHERE {_IS_WANTED} AND {_READABLE} OFFSET 0
    ) t""",
    "place",
)
_MESSAGES = within_page(
    f"""SELECT t.*, w.place FROM {_WANTED}, LATERAL (
        SELECT t.body, s.id, (
            SELECT id FROM turns WHERE org_id = %(org)s AND scope_id = t.scope_id
            AND key = t.turn_key
        ) AS turn_id FROM entries t, sessions s WHERE {_IS_WANTED} AND s.org_id = %(org)s
        AND s.scope_id = w.scope_id AND s.base = w.key - mod(w.key, {SESSION_KEYS})
        AND {LIVE_SESSION} OFFSET 0
    ) t""",
    "place",
)
_BY_ID = f"""
SELECT t.body, {STATE_COLUMNS}, t.key FROM memories t
WHERE t.org_id = %(org)s AND t.locator = %(locator)s::uuid AND {_READABLE}
"""
_MOST_SUCCESSORS = 16


@dataclass(frozen=True, slots=True)
class Written:
    """A line's text, and what it shows."""

    line: Line
    text: str
    item: api.ContextMemory | Entry
    # Whether it shows all of its source.
    is_whole: bool
    # While this is equal, the line would be written the same way again.
    made_from: object
    # A memory as it is now, if it has been changed or superseded since.
    changed: Memory | None = None

    @property
    def time(self) -> Timestamp:
        return self.item.timestamp if isinstance(self.item, Entry) else dated_at(self.item.memory)

    @property
    def in_profile(self) -> api.ProfileLine:
        line = api.ProfileLine(id=self.line.id, said_at=self.time, kind=self.line.says)  # type: ignore[arg-type]
        if isinstance(item := self.item, Entry):
            line.text, line.speaker, line.outdated = item.content, name_of(item), item.outdated
            line.source.session_id, line.source.entry_id = item.session_id, item.id
        else:
            line.text, line.memory_id = item.memory.content, item.memory.id
        return line

    @property
    def source(self) -> api.PromptSource:
        item = self.item
        source = message_source(item) if isinstance(item, Entry) else memory_source(item.memory)
        source.text = self.text
        return source


@dataclass(slots=True)
class Lines:
    db: Database
    session: SessionRef
    reach: Reach
    withheld: Withheld
    zone: tzinfo
    memory_filter: Condition
    # A line that is not here can no longer be shown.
    written: dict[Line, Written] = field(default_factory=dict)
    # What an earlier call wrote.
    earlier: Mapping[Line, Written] = field(default_factory=dict)
    # A rebuild asks for much of what the call has read and added already.
    _small_rows: dict[tuple[str, int, int], Row] = field(default_factory=dict)
    _added: dict[tuple[Line, str, str], Written | None] = field(default_factory=dict)

    @property
    def scope(self) -> ScopeRef:
        return self.session.scope

    async def read(self, lines: Sequence[Line]) -> bool:
        """Writes a plan's lines. False if any source is gone, or its text is not as it was."""
        async for line, row in self._rows(lines):
            own = self.earlier.get(line)
            if not (own and own.made_from == self._made_from(row)):
                own = await self._write(line, row)
            if own and own.line == line:
                self.written[line] = own
        return all(line in self.written for line in lines)

    async def add(self, recalled: Iterable[tuple[Line, str, str]]) -> list[Written]:
        """Takes new lines with the excerpts that they show, of a text and of a tool's output."""
        excerpts = {line: (text, output) for line, text, output in recalled}
        found = {}
        async for line, row in self._rows(list(excerpts)):
            if (asked := (line, *excerpts[line])) not in self._added:
                self._added[asked] = await self._write(line, row, excerpts[line])
            if own := self._added[asked]:
                found[line] = self.written[own.line] = own
        return [found[line] for line in excerpts if line in found]

    def note_row(self, line: Line, row: Row) -> None:
        """Takes a row that this call has read."""
        if row and len(row[0]) <= HEAVY_BYTES:
            self._small_rows[line.version] = row

    async def successor(self, written: Written) -> tuple[int, Memory] | None:
        """The key and the memory that holds now in place of a changed one."""
        key, memory = written.line.key, written.changed
        for _ in range(_MOST_SUCCESSORS):
            if not memory or memory.active:
                return memory and (key, memory)
            scope = ScopeRef.of_store(self.scope.org, memory.store_id, memory.user_id)
            rows = await self._query(_BY_ID, {"locator": scope.locator(memory.superseded_by_id)})
            if not rows:
                return None
            fill_memory(memory := Memory(), rows[0])
            key = rows[0][-1]
        return None

    def in_order(self, lines: Iterable[Line]) -> list[Line]:
        """By their headings, and in the profile newest first."""

        def place(line: Line) -> tuple[int, float]:
            age = -self.written[line].time.ToMicroseconds() if line.kind in IN_PROFILE else 0
            return _PLACES[line.kind], age

        return sorted(lines, key=place)

    def text(self, lines: Iterable[Line]) -> str:
        shown = [self.written[line] for line in lines if line in self.written]
        groups = groupby(shown, key=lambda own: _HEADINGS[own.line.kind])
        return SEPARATOR.join("\n".join([title, *_texts(list(own))]) for title, own in groups)

    async def _rows(self, lines: Sequence[Line]) -> AsyncIterator[tuple[Line, Row]]:
        for sql, are_quotes in ((_MEMORIES, False), (_MESSAGES, True)):
            wanted = []
            for line in (line for line in lines if (line.kind in _OF_MESSAGES) == are_quotes):
                if row := self._small_rows.get(line.version):
                    yield line, row
                else:
                    wanted.append(line)
            while wanted:
                scopes, keys, revisions = zip(*(line.version for line in wanted), strict=True)
                params = {
                    "scopes": array(scopes),
                    "keys": array(keys),
                    "revisions": array(revisions),
                }
                for row in (rows := await self._query(sql, params)):
                    line = wanted[row[-2] - 1]
                    self.note_row(line, row[:-2])
                    yield line, row[:-2]
                wanted = wanted[rows[-1][-2] :] if is_cut(rows) else []

    def _made_from(self, row: Row) -> object:
        return self.withheld, [digest(own) if isinstance(own, bytes) else own for own in row]

    async def _query(self, sql: str, params: dict[str, Any]) -> Sequence[Row]:
        params |= {"org": self.scope.org, "now": time.time(), **self.memory_filter.params}
        sql = sql.replace("{reach}", self.reach.sql).replace("{filter}", self.memory_filter.sql)
        return await self.db.rows(sql, params | self.reach.params)

    async def _write(self, line: Line, row: Row, excerpts: Sequence[str] = ()) -> Written | None:
        write = self._quote if line.kind in _OF_MESSAGES else self._memory
        return await run_by_size(len(row[0]), write, line, row, excerpts)

    def _memory(self, line: Line, row: Row, excerpts: Sequence[str]) -> Written | None:
        fill_memory(current := Memory(), row)
        memory = current
        if row[9] is not None:
            fill_memory(memory := Memory(), (row[9], *row[1:]))
        whole = memory_text(memory)
        line = line._replace(spans=spans_of(excerpts[0], whole)) if excerpts else line
        shown = excerpt_at(line.spans, whole)
        text = memory_line(memory, shown, self.zone)
        text = _LEADS.get(line.kind, "- ") + text.removeprefix("- ")
        is_same = current.active and memory_text(current) == whole
        changed = None if is_same else copy(current)
        line = line._replace(fingerprint=fingerprint(text))
        item = context_memory(memory, shown)
        written = Written(line, text, item, shown == whole, self._made_from(row), changed)
        return written if line.spans else None

    def _quote(self, line: Line, row: Row, excerpts: Sequence[str]) -> Written | None:
        fill_entry(entry := Entry(), row[0], line.key, row[1], row[2])
        entry.content = text_of(entry)
        if not self.withheld.quotable(entry, self.session.id):
            return None
        whole = entry.content, entry.tool_output
        if excerpts:
            spans, output_spans = map(spans_of, excerpts, whole)
            line = line._replace(spans=spans, output_spans=output_spans)
        entry.ClearField("payload_json")
        shown = excerpt_at(line.spans, whole[0]), excerpt_at(line.output_spans, whole[1])
        entry.content, entry.tool_output = shown
        entry.truncated, entry.outdated, entry.payload_omitted = (
            entry.truncated or shown != whole,
            line.outdated,
            False,
        )
        if line.kind == QUOTE:
            text = quote_line(entry, self.zone)
        else:
            text = sentence_line(
                entry.content, name_of(entry), entry.timestamp, line.outdated, self.zone
            )
        line = line._replace(fingerprint=fingerprint(text))
        # A message keeps the memory of a cleared field until it is copied.
        item = Entry.FromString(entry.SerializeToString())
        written = Written(line, text, item, shown == whole, self._made_from(row))
        return written if line.spans and not entry.redacted else None


def _texts(lines: list[Written]) -> Iterable[str]:
    """A "Yes" must not seem to answer a question that merely stands before it here."""
    for before, own in zip([None, *lines], lines, strict=False):
        item, is_apart = (
            own.item,
            own.line.kind == QUOTE and before and before.line.key != own.line.key - 1,
        )
        if (
            is_apart
            and isinstance(item, Entry)
            and is_short(item.content)
            and role_of(item) != "tool"
        ):
            yield GAP
        yield own.text
