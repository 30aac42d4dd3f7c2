"""The memories and older messages that an assembled context may show, best first."""

from dataclasses import dataclass, replace

from google.protobuf.timestamp_pb2 import Timestamp

from recalld.v1 import memory_pb2 as pb
from recalld.v1.common_pb2 import Entry
from recalld.v1.context_pb2 import ContextMemory
from recalld_server.context.active import Group
from recalld_server.context.exchanges import exchange_around
from recalld_server.context.rendering import Meter, escape_quoted, speaker
from recalld_server.context.sections import GAP, Candidate, Remembered, is_short
from recalld_server.db.pool import Database
from recalld_server.db.scopes import ScopeRef
from recalld_server.memories.rows import fill_memory
from recalld_server.runtime.background import off_loop_if
from recalld_server.search.corpus import Selection
from recalld_server.search.engine import SearchEngine
from recalld_server.search.query import Query
from recalld_server.search.text.snippets import Matcher
from recalld_server.search.text.traits import asks
from recalld_server.sessions.entries import (
    fill_entry,
    pages_of,
    read_texts,
    without_payload,
)
from recalld_server.sessions.payloads import read_payload
from recalld_server.sessions.session import NO_CALL, SessionRef

_MAY_GO_STALE = (pb.MEMORY_TYPE_PROJECT, pb.MEMORY_TYPE_REFERENCE)
_MAX_TOOL_EXCHANGES = 8
_MIN_EXCERPT_TOKENS = 96
_HEAVY_CHARS = 20_000


def _day(timestamp: Timestamp) -> str:
    return timestamp.ToDatetime().date().isoformat()


async def _is_plain_reply(entry: Entry) -> bool:
    """Such a message is tied only to the reasoning before it, which a quotation can do without."""
    payload = entry.payload_json or "{}"
    return (
        entry.role == "assistant"
        and not (await off_loop_if(len(payload) > _HEAVY_CHARS, read_payload, payload)).answers
    )


@dataclass(slots=True)
class Retrieval:
    db: Database
    engine: SearchEngine
    meter: Meter
    degraded: bool = False

    async def memories(self, selection: Selection, query: Query) -> list[Candidate[ContextMemory]]:
        """Each candidate's one part is under the memory's key."""
        candidates = []
        async for batch in self.engine.search(selection, query):
            self.degraded |= batch.degraded
            for ranked, row in batch.hits:
                memory = pb.Memory()
                fill_memory(memory, row)
                for bulk in ("parts", "metadata", "payload_json"):
                    memory.ClearField(bulk)
                stale = memory.memory_type in _MAY_GO_STALE
                note = f" (as of {_day(memory.updated_at)}; possibly stale)" if stale else ""
                text = escape_quoted(f"- {memory.content}{note}")
                cost = self.meter.text(f"{text}\n")
                cost += int(memory.ByteSize() * self.meter.tokens_per_byte)
                part = ContextMemory(memory=memory, possibly_stale=stale)
                own = frozenset([memory.content])
                shows = own | {Remembered(memory.content)}
                candidates.append(Candidate({ranked.key: part}, text, cost, shows, alike=own))
        return candidates

    async def messages(
        self, selection: Selection, scope: ScopeRef, query: Query, budget: int
    ) -> list[Candidate[Entry]]:
        candidates, matcher = [], Matcher(query.text)
        exchanged: set[int] = set()
        lookups = 0
        async for batch in self.engine.search(selection, query):
            self.degraded |= batch.degraded
            for ranked, (body, session_id, turn_id, anchor, makes_calls) in batch.hits:
                entry = Entry()
                fill_entry(entry, body, ranked.key, session_id, turn_id)
                if not makes_calls and (anchor is None or await _is_plain_reply(entry)):
                    parts = {ranked.key: without_payload(entry)}
                elif anchor == NO_CALL or ranked.key in exchanged or lookups == _MAX_TOOL_EXCHANGES:
                    continue
                else:
                    lookups += 1
                    parts = await self._exchange(SessionRef.within(scope, session_id), ranked.key)
                    exchanged.update(parts)
                if any(entry.content.strip() for entry in parts.values()):
                    heavy = sum(len(entry.content) for entry in parts.values()) > _HEAVY_CHARS
                    candidates.append(await off_loop_if(heavy, self._offer, parts, matcher, budget))
        _tell_answers_apart(candidates)
        return candidates

    def quotes(self, items: Group, budget: int) -> list[Candidate[Entry]]:
        return [self._offer({item.key: item.entry}, Matcher(""), budget) for item in items]

    async def _exchange(self, session: SessionRef, key: int) -> dict[int, Entry]:
        keys = await exchange_around(self.db, session, key)
        found = await read_texts(pages_of(self.db, session, keys))
        return {stored.key: stored.entry for stored in found} if len(found) == len(keys) else {}

    def _offer(self, parts: dict[int, Entry], matcher: Matcher, budget: int) -> Candidate[Entry]:
        """A long message gives way to its most relevant passage, unless room is left over."""
        whole = self._quote(parts)
        each = max(max(budget // 4, _MIN_EXCERPT_TOKENS) // len(parts), 1)
        if whole.cost <= each:
            return whole
        excerpts = {key: self._excerpt(entry, matcher, each) for key, entry in parts.items()}
        fits = whole.cost <= budget
        return replace(
            self._quote(excerpts),
            shows=whole.shows,
            alike=whole.alike,
            whole=whole if fits else None,
        )

    def _excerpt(self, entry: Entry, matcher: Matcher, tokens: int) -> Entry:
        if (size := self.meter.text(entry.content)) <= tokens:
            return entry
        excerpt = Entry()
        excerpt.CopyFrom(entry)
        excerpt.content = matcher.excerpt(
            entry.content, max(len(entry.content) * tokens // size, 1)
        )
        excerpt.token_count, excerpt.truncated = self.meter.count(excerpt.content), True
        return excerpt

    def _quote(self, parts: dict[int, Entry]) -> Candidate[Entry]:
        lines, cost = [], 0
        for entry in parts.values():
            lead = f"- {_day(entry.timestamp)} {speaker(entry)}: "
            text = escape_quoted(entry.content)
            lines.append(lead + text)
            cost += self.meter.text(f"{lead}\n") + max(entry.token_count, self.meter.text(text))
            cost += self.meter.per_part(entry)
        texts = frozenset(entry.content for entry in parts.values())
        if len(parts) == 1 and all(map(is_short, texts)):
            cost += self.meter.text(f"{GAP}\n")
        return Candidate(parts, "\n".join(lines), cost, texts, texts, frozenset(parts))


def _tell_answers_apart(candidates: list[Candidate[Entry]]) -> None:
    """Two of "Yes" are no repeat if they answer different questions."""
    single = {
        key: (c, e.content) for c in candidates if len(c.parts) == 1 for key, e in c.parts.items()
    }
    questions: dict[str, int] = {}
    for key, (_, text) in single.items():
        if asks(text):
            questions.setdefault(text, key)
    for key in questions.values():
        if answer := single.get(key + 1):
            candidate, text = answer
            if is_short(text) and not asks(text):
                candidate.alike = frozenset([Remembered(text)])
