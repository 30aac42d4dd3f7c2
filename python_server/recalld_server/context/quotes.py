"""Older messages as the dated quotations of a context."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import partial

from recalld.v1.common_pb2 import Entry
from recalld_server.background import run_by_size, size_of
from recalld_server.context.exchanges import exchange_around
from recalld_server.context.hits import Hits
from recalld_server.context.sections import GAP, Candidate, Remembered, Shown, is_short
from recalld_server.db.connection import Row
from recalld_server.db.pool import Database
from recalld_server.messages.speakers import by_speaker, role_of, text_of
from recalld_server.profile.naming import fold
from recalld_server.profile.withheld import Withheld
from recalld_server.search.corpus import Selection
from recalld_server.search.engine import Ranking, SearchEngine
from recalld_server.search.ranking.ranker import Ranked
from recalld_server.sessions.entries import (
    NO_LARGE_PAYLOAD,
    fill_entry,
    pages_of,
    read_texts,
    without_payload,
)
from recalld_server.sessions.rendering import Meter, day_of, escape_quoted, speaker
from recalld_server.sessions.session import NO_CALL, SESSION_KEYS, SessionRef
from recalld_server.text import traits
from recalld_server.text.excerpts import Excerpter
from recalld_server.text.recalled import escape_tags
from recalld_server.text.secrets.masking import MASK

_MAX_TOOL_EXCHANGES = 8
# A quotation gets one part in this many of the room: that of the best hit or of a very long
# text, that of a user's message, or any other. What is left over makes the best ones longer.
_LARGE_PARTS, _USER_PARTS, _OTHER_PARTS = 5, 7, 16
_LEAST_EXCERPT_TOKENS = 80
# An excerpt of a very long text is given a token for every so many of its words.
_WORDS_PER_EXCERPT_TOKEN = 16
# A text is not cut again for a size that differs by less than this share.
_ALIKE_SIZES = 0.125
_LEAD_TOKENS = 10
_TOKENS_PER_WORD = 1.2
# More is fetched than fits, so that a short message can fill the gap that a long one leaves.
_SPARE = 1.15
# Enough hits fill this share of their room, and cost this share of what is expected.
_LEAST_OF_ROOM, _LEAST_OF_EXPECTED = 0.9, 0.5

# A hit, with the messages that are quoted for it, by key.
_Fetched = tuple[Ranked, dict[int, Entry]]


@dataclass(slots=True)
class Quoted:
    """By key, what a call has read and cut. It recalls again if its window turns out to be full."""

    rows: dict[int, Row] = field(default_factory=dict)
    # With the tokens that each was given.
    candidates: dict[int, tuple[int, Candidate[Entry]]] = field(default_factory=dict)


@dataclass(slots=True)
class Quotes:
    """Fetches hits only as far as they could fit, so the work follows the budget."""

    db: Database
    engine: SearchEngine
    # The one that the context is for.
    session: SessionRef
    withheld: Withheld
    meter: Meter
    zone: tzinfo
    excerpter: Excerpter
    room: int
    earlier: Quoted
    # Whether every quotation is as short as an excerpt may be.
    brief: bool = False
    # Whether the session's own messages are masked too.
    mask_secrets: bool = False
    _exchanged: set[int] = field(default_factory=set)
    _lookups: int = 0

    async def of_hits(self, hits: Hits, shown: Shown) -> list[Candidate[Entry]]:
        candidates: list[Candidate[Entry]] = []
        waiting = [hit for hit in reversed(hits.bearing) if hit.key not in shown]
        best = waiting[-1].key if waiting else None
        seen, wanted = set(shown), self.room * _SPARE
        while waiting and wanted > 0:
            wave, expected = [], 0.0
            while waiting and expected < wanted + self.room * (_SPARE - 1):
                wave.append(hit := waiting.pop())
                expected += self._expected(hit, best)
            found = await self._fetch(hits.selection, hits.ranking, wave)
            chars = size_of(entry for _, parts in found for entry in parts.values())
            for candidate in await run_by_size(chars, self._all, found, best, hits.strong):
                wanted -= 0 if candidate.repeats(seen) else candidate.cost
                seen.update(candidate.shows)
                candidates.append(candidate)
        _tell_answers_apart(candidates)
        return candidates

    def of_entry(self, key: int, entry: Entry) -> Candidate[Entry]:
        return self._quote({key: entry}, max(self.room // 4, _LEAST_EXCERPT_TOKENS), True)

    def least_cost(self, hits: Hits, shown: Shown, excerpted: Container[int]) -> float:
        """A low estimate of what they add to a window, which may have excerpts of some."""
        # Hits of the same length and cosine are most likely copies, of which one is shown.
        distinct: dict[object, Ranked] = {}
        for hit in (hit for hit in hits.bearing if hit.key not in shown):
            distinct.setdefault((hit.length, hit.relevance), hit)
        room, new, before = self.room * _LEAST_OF_ROOM, 0.0, 0.0
        for hit in distinct.values():
            cost = self._expected(hit, None)
            if hit.key not in excerpted:
                new += cost * _LEAST_OF_EXPECTED
            elif before < self.room * _SPARE:
                room -= cost
            before += cost
        return min(new, room)

    def _expected(self, hit: Ranked, best: int | None) -> float:
        return _LEAD_TOKENS + min(hit.length * _TOKENS_PER_WORD, self._size(hit, best))

    def _size(self, hit: Ranked, best: int | None) -> int:
        if self.brief:
            return _LEAST_EXCERPT_TOKENS
        largest = self.room // _LARGE_PARTS
        usual = self.room // (_USER_PARTS if hit.traits & traits.BY_USER else _OTHER_PARTS)
        size = max(usual, min(hit.length // _WORDS_PER_EXCERPT_TOKEN, largest))
        return max(largest if hit.key == best else size, _LEAST_EXCERPT_TOKENS)

    async def _fetch(
        self, selection: Selection, ranking: Ranking, hits: list[Ranked]
    ) -> list[_Fetched]:
        rows = self.earlier.rows
        unread = [hit for hit in hits if hit.key not in rows]
        async for batch in self.engine.fetch(selection, ranking, unread):
            rows.update((hit.key, row) for hit, row in batch.hits)
        found = []
        for hit in (hit for hit in hits if hit.key in rows):
            body, session_id, turn_id, anchor, makes_calls = rows[hit.key]
            fill_entry(entry := Entry(), body, hit.key, session_id, turn_id)
            # A reply is tied only to the reasoning before it, which is never quoted.
            is_alone = anchor is None or (anchor == NO_CALL and role_of(entry) != "tool")
            if not makes_calls and (is_alone or role_of(entry) == "assistant"):
                parts = {hit.key: without_payload(entry)}
            elif anchor == NO_CALL or hit.key in self._exchanged:
                continue
            else:
                holder = SessionRef.within(self.session.scope, session_id)
                parts = await self._exchange(holder, hit.key)
            for own in parts.values():
                own.content, own.payload_omitted = text_of(own), False
            if any(own.content.strip() for own in parts.values()):
                found.append((hit, parts))
        return found

    async def _exchange(self, session: SessionRef, key: int) -> dict[int, Entry]:
        self._lookups += 1
        if self._lookups > _MAX_TOOL_EXCHANGES:
            return {}
        keys = await exchange_around(self.db, session, key)
        self._exchanged.update(keys)
        found = await read_texts(pages_of(self.db, session, keys, room=NO_LARGE_PAYLOAD))
        if len(found) < len(keys):
            return {}
        return {s.key: s.entry for s in found if s.entry.content or role_of(s.entry) != "assistant"}

    def _quotable(self, found: list[_Fetched]) -> list[_Fetched]:
        """A tool's call and its result go together."""
        into = "" if self.mask_secrets else self.session.id
        kept = [
            (hit, parts)
            for hit, parts in found
            if all(self.withheld.quotable(entry, into) for entry in parts.values())
        ]
        for entry in (entry for _, parts in kept for entry in parts.values()):
            if MASK in (text := entry.content + entry.tool_output):
                entry.token_count = self.meter.count(text)
        return kept

    def _all(
        self, found: list[_Fetched], best: int | None, strong: set[int]
    ) -> list[Candidate[Entry]]:
        made, quotable = self.earlier.candidates, self._quotable(found)
        for hit, parts in quotable:
            size = self._size(hit, best)
            if hit.key not in made or abs(made[hit.key][0] - size) > size * _ALIKE_SIZES:
                made[hit.key] = size, self._quote(parts, size, hit.key in strong)
        return [made[hit.key][1] for hit, _ in quotable]

    def _quote(self, parts: dict[int, Entry], tokens: int, may_grow: bool) -> Candidate[Entry]:
        shown, lines, cost = {}, {}, 0
        texts = frozenset(fold(entry.content) for entry in parts.values())
        # Shortest first, so that what a call doesn't need goes to its result.
        by_length = sorted(parts, key=lambda key: parts[key].token_count)
        for done, key in enumerate(by_length):
            share = max((tokens - cost) // (len(parts) - done), _LEAD_TOKENS)
            entry = shown[key] = self._excerpt(parts[key], share)
            lines[key] = quote_line(entry, self.zone)
            extra = entry.token_count - self.meter.count(entry.content + entry.tool_output)
            cost += self.meter.text(f"{lines[key]}\n") + max(extra, 0)
            cost += self.meter.per_part(entry)
        if len(parts) == 1 and is_short(entry.content):
            cost += self.meter.text(f"{GAP}\n")
        text = "\n".join(lines[key] for key in sorted(lines))
        candidate = Candidate(
            dict(sorted(shown.items())), text, cost, texts, texts, frozenset(parts)
        )
        if may_grow and any(entry.truncated for entry in shown.values()):
            return replace(candidate, longer=partial(self._longer, parts))
        return candidate

    def _longer(self, parts: dict[int, Entry], cost: int) -> Candidate[Entry]:
        """The margin is for the date, the speaker and escapes."""
        return self._quote(parts, int(cost * 0.97) - 2 * _LEAD_TOKENS * len(parts), False)

    def _excerpt(self, entry: Entry, tokens: int) -> Entry:
        texts = self.meter.cut_texts(entry, tokens, self.meter.excerpts(self.excerpter))
        if texts == (entry.content, entry.tool_output):
            return entry
        excerpt = Entry()
        excerpt.CopyFrom(entry)
        excerpt.content, excerpt.tool_output = texts
        excerpt.token_count, excerpt.truncated = sum(map(self.meter.count, texts)), True
        return excerpt


def quote_line(entry: Entry, zone: tzinfo) -> str:
    """A message that holds a tool's output beside its own words gives a line for each."""
    day, mark = day_of(entry.timestamp, zone), " (outdated)" if entry.outdated else ""
    return "\n".join(
        escape_tags(f"- {day} {speaker(own)}{mark}: {escape_quoted(own.content)}")
        for own in by_speaker(entry)
    )


def in_order(candidates: Iterable[Candidate[Entry]]) -> list[Candidate[Entry]]:
    """By session, the earliest first, and in each session as they were said."""
    ordered = sorted(candidates, key=lambda candidate: min(candidate.parts))
    starts: dict[int, int] = {}
    for candidate in ordered:
        key, entry = next(iter(candidate.parts.items()))
        starts.setdefault(key // SESSION_KEYS, entry.timestamp.seconds)
    return sorted(ordered, key=lambda candidate: starts[min(candidate.parts) // SESSION_KEYS])


def quote_lines(candidates: Sequence[Candidate[Entry]]) -> list[str]:
    """A "Yes" must not seem to answer a question that merely stands before it here."""
    lines: list[str] = []
    shown = {key for candidate in candidates for key in candidate.parts}
    for candidate in candidates:
        (key, entry), *others = candidate.parts.items()
        if lines and not others and is_short(entry.content) and key - 1 not in shown:
            lines.append(GAP)
        lines.append(candidate.text)
    return lines


def _tell_answers_apart(candidates: list[Candidate[Entry]]) -> None:
    """Two of "Yes" are no repeat if they answer different questions."""
    single = {
        key: (c, e.content) for c in candidates if len(c.parts) == 1 for key, e in c.parts.items()
    }
    questions: dict[str, int] = {}
    for key, (_, text) in single.items():
        if traits.asks(text):
            questions.setdefault(fold(text), key)
    for key in questions.values():
        if answer := single.get(key + 1):
            candidate, text = answer
            if is_short(text) and not traits.asks(text):
                candidate.alike = frozenset([Remembered(fold(text))])
