"""The memories and older messages that an assembled context may show, best first."""

from dataclasses import dataclass

from google.protobuf.timestamp_pb2 import Timestamp

from recalld.v1 import memory_pb2 as pb
from recalld.v1.common_pb2 import Entry
from recalld.v1.context_pb2 import ContextMemory
from recalld_server.background import off_loop_if
from recalld_server.context.rendering import Meter, escape, speaker
from recalld_server.context.sections import Candidate
from recalld_server.db.pool import Database
from recalld_server.db.scopes import ScopeRef
from recalld_server.memories.rows import fill_memory
from recalld_server.search.corpus import Selection
from recalld_server.search.engine import SearchEngine
from recalld_server.search.query import Query
from recalld_server.search.snippets import Matcher
from recalld_server.sessions.entries import (
    IN_SCOPE,
    fill_entry,
    pages_of,
    read_texts,
    without_payload,
)
from recalld_server.sessions.payloads import read_payload
from recalld_server.sessions.session import NO_CALL, SessionRef

_MAY_GO_STALE = (pb.MEMORY_TYPE_PROJECT, pb.MEMORY_TYPE_REFERENCE)
_MAX_TOOL_EXCHANGES = 8
_MAX_EXCHANGE_MESSAGES = 32
_HEAVY_CHARS = 20_000

_ANSWERS = f"""
SELECT t.key FROM entries t WHERE {IN_SCOPE} AND t.anchor = %(call)s
ORDER BY t.anchor, t.key LIMIT {_MAX_EXCHANGE_MESSAGES}
"""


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
                text = escape(f"- {memory.content}{note}")
                cost = self.meter.text(f"{text}\n")
                cost += int(memory.ByteSize() * self.meter.tokens_per_byte)
                part = ContextMemory(memory=memory, possibly_stale=stale)
                contents = frozenset([memory.content])
                candidates.append(Candidate({ranked.key: part}, text, cost, contents))
        return candidates

    async def messages(
        self, selection: Selection, scope: ScopeRef, query: Query, longest: int
    ) -> list[Candidate[Entry]]:
        """A message of more than `longest` tokens gives way to its most relevant passage."""
        candidates, matcher = [], Matcher(query.text)
        exchanges: set[int] = set()
        async for batch in self.engine.search(selection, query):
            self.degraded |= batch.degraded
            for ranked, (body, session_id, turn_id, anchor, makes_calls) in batch.hits:
                entry = Entry()
                fill_entry(entry, body, ranked.key, session_id, turn_id)
                if not makes_calls and (anchor is None or await _is_plain_reply(entry)):
                    parts = {ranked.key: without_payload(entry)}
                else:
                    call = ranked.key if makes_calls else anchor
                    if call in (NO_CALL, *exchanges) or len(exchanges) == _MAX_TOOL_EXCHANGES:
                        continue
                    exchanges.add(call)
                    parts = await self._exchange(SessionRef.within(scope, session_id), call)
                if any(entry.content.strip() for entry in parts.values()):
                    heavy = sum(len(entry.content) for entry in parts.values()) > _HEAVY_CHARS
                    candidates.append(
                        await off_loop_if(heavy, self._quote, parts, matcher, longest)
                    )
        return candidates

    async def _exchange(self, session: SessionRef, call: int) -> dict[int, Entry]:
        answers = await self.db.rows(_ANSWERS, {**session.params, "call": call})
        found = await read_texts(pages_of(self.db, session, [call, *(key for (key,) in answers)]))
        return {stored.key: stored.entry for stored in found}

    def _quote(self, parts: dict[int, Entry], matcher: Matcher, longest: int) -> Candidate[Entry]:
        lines, cost, each = [], 0, max(longest // len(parts), 1)
        contents = frozenset(entry.content for entry in parts.values())
        for entry in parts.values():
            if (tokens := self.meter.text(entry.content)) > each:
                chars = max(len(entry.content) * each // tokens, 1)
                entry.content, entry.truncated = matcher.excerpt(entry.content, chars), True
                entry.token_count = self.meter.count(entry.content)
            lead = f"- {_day(entry.timestamp)} {speaker(entry)}: "
            lines.append(lead + escape(entry.content))
            cost += self.meter.text(f"{lead}\n") + self.meter.content(entry)
            cost += self.meter.per_part(entry)
        return Candidate(parts, "\n".join(lines), cost, contents, frozenset(parts))
