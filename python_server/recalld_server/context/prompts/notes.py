"""What a turn adds to a window's recalled parts: only what the window lacks."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from recalld.v1 import context_pb2 as api
from recalld.v1.common_pb2 import Entry
from recalld.v1.memory_pb2 import Memory
from recalld_server.context.memory_lines import memory_text, newest_first, with_path
from recalld_server.context.profile import heading, is_shown
from recalld_server.context.prompts.lines import (
    ENDED,
    IN_PROFILE,
    KNOWN,
    MEMORY,
    PINNED,
    QUOTE,
    SENTENCE_KINDS,
    SUCCESSOR,
    Written,
)
from recalld_server.context.prompts.plan import Line, Note, fingerprint
from recalld_server.context.prompts.pricing import FRAME_TOKENS
from recalld_server.context.prompts.steps import Step, key_of, pieces_of
from recalld_server.context.prompts.turn import recall_for_turn
from recalld_server.context.prompts.window import Window
from recalld_server.context.quotes import in_order
from recalld_server.context.retrieval import Retrieval
from recalld_server.context.sections import Candidate, Remembered, Shown
from recalld_server.db.scopes import ScopeRef
from recalld_server.messages.edits import plain_text
from recalld_server.messages.speakers import text_of
from recalld_server.profile.facts import Fact
from recalld_server.profile.naming import fold, memory_key
from recalld_server.sessions.rendering import SEPARATOR
from recalld_server.text.excerpts import Excerpter
from recalld_server.text.recalled import mark_as_recalled

_SUCCESSOR_TOKENS = 200
_EARLIER_MESSAGES = 8
# Another excerpt of a text is added only if so much of it is new to the window.
_LEAST_NEW_SHARE = 0.3
# What pinned memories leave of the room, if they are added to a window.
_UNPINNED_SHARE = 0.15

_Recalled = tuple[Line, str, str]


@dataclass(slots=True)
class Notes:
    request: api.AssembleContextRequest
    retrieval: Retrieval
    # The base of the session's keys.
    base: int
    # A call asks several times what its window shows.
    _fold: Callable[[str], str] = field(default_factory=lambda: cache(fold))

    def asked(self, question: Step) -> str:
        request = self.request
        least = request.min_relevance if request.HasField("min_relevance") else None
        text = fold(request.query.strip() or question_text(question))
        return fingerprint(text, list(request.query_embedding), least)

    async def pin(self, window: Window, room: int) -> None:
        """Gives a new window its pinned memories."""
        pinned = self.retrieval.pinned
        await self.retrieval.find_pinned(room)
        await pinned.grow(room)
        chosen = await window.lines.add(self._memories(PINNED, newest_first(pinned.chosen)))
        window.plan.pinned = [own.line for own in chosen]
        window.plan.pinned_omitted = self.retrieval.pinned_omitted

    async def introduce(self, window: Window, room: int, steps: Sequence[Step]) -> None:
        """Gives a new window its profile, without what these steps say."""
        await self.retrieval.find_profile(room, self._shown(steps, ()))
        window.plan.profile = await self._lines_of(window, self.retrieval.profile.fixed)
        self.retrieval.profile.fixed = []

    async def news(self, window: Window, room: int, free: int) -> list[Line]:
        """What has been pinned, changed, superseded or added to the profile since the rebuild."""
        lines, current = window.lines, current_lines(window)
        recalled: list[_Recalled] = []
        held = {own.line.row for own in current if not own.changed}
        for own in (own for own in current if own.changed):
            assert isinstance(own.item, api.ContextMemory)
            old = own.item.excerpt or own.item.memory.content
            recalled.append((own.line._replace(kind=ENDED), old, ""))
            if found := await lines.successor(own):
                line, text = self._line(SUCCESSOR, *found), memory_text(found[1])
                count = window.reader.pricer.text
                if line.row not in held:
                    recalled.append((line, Excerpter().cut(text, _SUCCESSOR_TOKENS, count), ""))
                held.add(line.row)
        await self.retrieval.find_pinned(room)
        pins, left, omitted = [], room * (1 - _UNPINNED_SHARE), self.retrieval.pinned_omitted
        for candidate in self.retrieval.pinned.waiting:
            (pin,) = self._memories(PINNED, [candidate])
            if pin[0].row in held or candidate.cost <= left:
                pins += [] if pin[0].row in held else [pin]
                left, omitted = left - candidate.cost, omitted - 1
        window.plan.pinned_omitted = omitted
        changes = await lines.add(pins + recalled)
        profile, others = (
            self.retrieval.profile,
            [own for own in current if own.line.kind == PINNED],
        )
        await self.retrieval.find_profile(room, self._shown(window.steps, others + changes))
        shown = self._shown(window.steps, current)
        missing = profile.chooser.fill(
            profile.fixed, free // 2, lambda fact: profile.cost([fact]), partial(is_shown, shown)
        )
        profile.fixed = []
        return await self._lines_of(window, missing) + [own.line for own in changes]

    async def recall(
        self,
        window: Window,
        question: Step,
        news: Sequence[Line],
        *,
        share: int,
        free: int,
        left: int = sys.maxsize,
    ) -> Note:
        """See `recall_for_turn`."""
        retrieval, at = self.retrieval, window.steps.index(question)
        note = Note(question.key, retrieval.today, tuple(news), self.asked(question), time.time())
        marks = mark_as_recalled(window.lines.text(news) + SEPARATOR, note.today)
        frame = window.reader.pricer.text(marks) + FRAME_TOKENS
        shown = current_lines(window) + [window.lines.written[line] for line in news]
        in_profile = [own for own in shown if own.line.kind in IN_PROFILE]
        retrieval.profile.held = self._shown((), in_profile)
        noted = [own for own in in_profile if own.line not in window.plan.profile]
        retrieval.profile.noted = self._shown((), noted)
        await recall_for_turn(
            retrieval,
            question_text(question),
            _entries(window.steps[:at])[-_EARLIER_MESSAGES:],
            share=share - frame,
            free=free - frame,
            left=left - frame,
            shown=self._shown(window.steps, [own for own in shown if own not in in_profile]),
            excerpted={own.line.key for own in shown if own.line.kind == QUOTE},
            newest=[self.base + entry.id for entry in _entries(window.steps[at:])],
        )
        recalled = list(self._memories(MEMORY, newest_first(retrieval.memories.chosen)))
        for candidate in in_order(retrieval.related.chosen):
            for key, entry in candidate.parts.items():
                line = Line(QUOTE, window.lines.scope.id, key, 0, outdated=entry.outdated)
                recalled.append((line, entry.content, entry.tool_output))
                window.lines.note_row(line, retrieval.quoted.rows.get(key, ())[:3])
        found = await window.lines.add(recalled)
        lines = [own.line for own in found if own.is_whole or _adds_to(own.line, shown)]
        lines = [*news, *await self._lines_of(window, retrieval.profile.added), *lines]
        return note._replace(lines=tuple(window.lines.in_order(lines)))

    def add_date(self, window: Window) -> None:
        """For a new day in the middle of a turn."""
        notes, today = window.plan.notes, self.retrieval.today
        if not (notes and notes[-1].today == today) and not window.is_paused:
            notes.append(Note(key_of(window.plan.through + 1), today))

    def _memories(
        self, kind: str, candidates: Iterable[Candidate[api.ContextMemory]]
    ) -> Iterator[_Recalled]:
        for key, part in (item for candidate in candidates for item in candidate.parts.items()):
            yield self._line(kind, key, part.memory), part.excerpt or part.memory.content, ""

    def _line(self, kind: str, key: int, memory: Memory) -> Line:
        scope = ScopeRef.of_store(self.request.session.org_id, memory.store_id, memory.user_id)
        return Line(kind, scope.id, key, memory.revision)

    async def _lines_of(self, window: Window, facts: Sequence[Fact]) -> list[Line]:
        recalled = []
        for fact in self.retrieval.profile.in_order(facts):
            if isinstance(own := fact.source, Memory):
                line = self._line(KNOWN, fact.key, own)
            else:
                kind, scope = SENTENCE_KINDS[heading(fact)], window.lines.scope.id
                line = Line(kind, scope, fact.key, 0, outdated=own.outdated, id=own.id)
            recalled.append((line._replace(says=fact.judgement.kind), fact.text, ""))
        return [own.line for own in await window.lines.add(recalled)]

    def _shown(self, steps: Sequence[Step], lines: Sequence[Written]) -> Shown:
        """An excerpt doesn't count, so that another passage of its text can be recalled."""
        cut = {piece.entry.id for piece in pieces_of(steps) if piece.entry and piece.cut}
        entries = {self.base + e.id: e for e in _entries(steps) if e.id not in cut}
        shown: Shown = set()
        for own in (own for own in lines if not own.changed):
            if isinstance(own.item, Entry) and own.line.kind in IN_PROFILE:
                shown.add(fold(own.item.content))
            elif isinstance(own.item, Entry):
                entries |= {own.line.key: own.item} if own.is_whole else {}
            elif own.is_whole:
                content = fold(own.item.memory.content)
                shown |= {memory_key(own.item.memory), content, Remembered(content)}
                shown.add(fold(with_path(own.item.memory, content)))
            elif not own.item.excerpt:
                shown.add(fold(own.item.memory.content))
        return shown | {*entries, *(self._fold(text_of(entry)) for entry in entries.values())}


def current_lines(window: Window) -> list[Written]:
    """What the window recalls, less what it has since taken back."""
    lines = [line for line in window.plan.lines if line in window.lines.written]
    ended = {line.version for line in lines if line.kind == ENDED}
    return [window.lines.written[line] for line in lines if line.version not in ended]


def is_outdated(window: Window, note: Note, fresh: Note, had_all_pins: bool) -> bool:
    """Whether something was written since the note that changes it.

    Other differences don't count: ranking shifts as vectors arrive and memories are used, and a
    turn has room for a pinned memory that its rebuild had none for.
    """
    written = window.lines.written
    if note.today != fresh.today:
        return True
    if any(written[line].changed for line in note.lines if line.kind != ENDED):
        return True
    held = {line.version for line in note.lines}
    for own in (written[line] for line in fresh.lines if line.version not in held):
        at = own.item.timestamp if isinstance(own.item, Entry) else own.item.memory.updated_at
        is_news = own.line.kind == ENDED or (own.line.kind == PINNED and had_all_pins)
        if is_news or at.ToMicroseconds() > note.made_at * 1e6:
            return True
    return False


def question_text(question: Step) -> str:
    piece = question.said[0]
    if piece.entry:
        return text_of(piece.entry)
    return plain_text(piece.whole.parts) if piece.kind == api.PROMPT_MESSAGE_KIND_QUERY else ""


def _entries(steps: Sequence[Step]) -> list[Entry]:
    by_id = {piece.entry.id: piece.entry for piece in pieces_of(steps) if piece.entry}
    return [by_id[own] for own in sorted(by_id)]


def _adds_to(line: Line, shown: Sequence[Written]) -> bool:
    known = (span for own in shown if own.line.version == line.version for span in own.line.spans)
    old = {at for start, end in known for at in range(start, end)}
    if not old:
        return True
    own = [at for start, end in line.spans for at in range(start, end)]
    return sum(at not in old for at in own) >= _LEAST_NEW_SHARE * len(own)
