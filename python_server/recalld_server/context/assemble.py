"""AssembleContext: memories, relevant older messages and history, sharing one budget."""

import time
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Protocol

from recalld.v1 import context_pb2 as api
from recalld.v1.common_pb2 import Entry
from recalld.v1.memory_pb2 import Scope
from recalld_server.context.active import active_groups
from recalld_server.context.history import History, shown_by
from recalld_server.context.rendering import SEPARATOR, Meter, render
from recalld_server.context.retrieval import Retrieval
from recalld_server.context.search import select_entries
from recalld_server.context.sections import GAP, Candidate, RankedSection, is_short
from recalld_server.context.window import MAX_REPLY_BYTES, within_budget
from recalld_server.db.pool import Database
from recalld_server.db.scopes import ScopeRef
from recalld_server.errors import check_limit
from recalld_server.memories.accesses import AccessLog
from recalld_server.memories.recall import select_memories
from recalld_server.providers.embedders.service import Embeddings
from recalld_server.providers.summarizers.deterministic import without_quotes_from
from recalld_server.providers.tokens import TokenCounter
from recalld_server.requests.checks import check_range
from recalld_server.runtime.background import off_loop_if
from recalld_server.search.corpus import Condition
from recalld_server.search.engine import SearchEngine
from recalld_server.search.query import HYBRID, MATCH, Query, prepare_query
from recalld_server.sessions.session import SessionRef
from recalld_server.settings import Settings

DEFAULT_SHARES = {"memories": 0.2, "related": 0.45, "history": 0.35}
_MAX_SHARE = 1e6
_SHARING_ROUNDS = 3
_MAX_MEMORIES = 100
_MAX_RELATED = 250
# Short enough that what is retrieved can fill the budget.
_SHORT_LINE_TOKENS = 24
_HEAVY_BUDGET = 20_000


class Section(Protocol):
    @property
    def wants_more(self) -> bool: ...
    @property
    def cost(self) -> int: ...
    async def grow(self, room: int) -> None: ...


@dataclass(slots=True)
class Assembler:
    db: Database
    embeddings: Embeddings
    engine: SearchEngine
    accesses: AccessLog
    count: TokenCounter
    settings: Settings

    async def assemble(self, request: api.AssembleContextRequest) -> api.AssembleContextResponse:
        session = SessionRef.of(request.session)
        check_limit("query", len(request.query), self.settings.max_query_chars, "characters")
        shares = dict(DEFAULT_SHARES)
        for field, share in request.shares.ListFields():
            check_range(f"shares.{field.name}", share, 0, _MAX_SHARE)
            shares[field.name] = share
        return await within_budget(
            lambda budget: self._build(request, session, shares, budget), request.max_tokens
        )

    async def _build(
        self,
        request: api.AssembleContextRequest,
        session: SessionRef,
        shares: dict[str, float],
        budget: int,
    ) -> api.AssembleContextResponse:
        # The reply holds everything twice: as text, and as parts.
        meter = Meter(self.count, 2 * request.max_tokens / MAX_REPLY_BYTES, with_parts=True)
        related = RankedSection[Entry]("# Relevant earlier messages", meter)
        memories = RankedSection[api.ContextMemory]("# Memories", meter, outranks=related)
        retrieval = Retrieval(self.db, self.engine, meter)
        async with aclosing(active_groups(self.db, session, meter)) as groups:
            history = History(self.db, session, meter, groups, outranks=[memories, related])
            await history.take_newest_turn(budget)
            query = await self._query(request, history, budget)
            shown = shown_by(history.items)
            if shares["memories"]:
                memories.offer(await self._memories(request, retrieval, query), shown)
            if shares["related"] and query.mode != MATCH:
                # Left in, the question would match itself, and lift what was said around it.
                others = replace(
                    query, unwanted=[item.key for item in history.items + history.opening]
                )
                found = await self._related(request, session, retrieval, others, budget)
                # The question of a long turn may have been compacted. It comes before any hit.
                related.offer([*retrieval.quotes(history.opening, budget), *found], shown)
            sections: dict[str, Section] = {
                "history": history,
                "memories": memories,
                "related": related,
            }
            await _share_out(sections, shares, budget)
            if shares["history"]:
                await history.open_summaries(_room(sections, budget))
            related.widen(_room(sections, budget))

        now = time.time()
        for candidate in memories.chosen:
            for key, part in candidate.parts.items():
                scope = ScopeRef.of_store(
                    session.scope.org, part.memory.store_id, part.memory.user_id
                )
                self.accesses.note(scope.org, scope.id, key, now)
        reply = await off_loop_if(budget > _HEAVY_BUDGET, _reply, memories, related, history, meter)
        reply.degraded = retrieval.degraded or query.degraded
        return reply

    async def _query(
        self, request: api.AssembleContextRequest, history: History, budget: int
    ) -> Query:
        if not request.query.strip():
            request.query = history.question[: self.settings.max_query_chars]
        limit = min(budget // _SHORT_LINE_TOKENS + 20, _MAX_RELATED)
        return await prepare_query(request, HYBRID, limit, self.embeddings, self.settings)

    async def _memories(
        self, request: api.AssembleContextRequest, retrieval: Retrieval, query: Query
    ) -> list[Candidate[api.ContextMemory]]:
        named = request.session
        selection = select_memories(
            Scope(org_id=named.org_id, store_id=request.store_id, user_id=named.user_id),
            Condition(),
            include_org_wide=request.include_org_wide,
            all_stores=request.all_stores,
        )
        return await retrieval.memories(selection, replace(query, limit=_MAX_MEMORIES))

    async def _related(
        self,
        request: api.AssembleContextRequest,
        session: SessionRef,
        retrieval: Retrieval,
        query: Query,
        budget: int,
    ) -> list[Candidate[Entry]]:
        condition = Condition()
        condition.add("t.depth = 0")
        # Sessions without a user belong to different people.
        others = bool(request.session.user_id) and not request.exclude_other_sessions
        selection = select_entries(request.session, condition, whole_scope=others)
        found = await retrieval.messages(selection, session.scope, query, budget)
        if query.limit < _MAX_RELATED and 2 * len({c.shows for c in found}) < len(found):
            # Mostly repeats, which will be left out.
            query = replace(query, limit=_MAX_RELATED)
            found = await retrieval.messages(selection, session.scope, query, budget)
        return found


def _room(sections: dict[str, Section], budget: int) -> int:
    return budget - sum(section.cost for section in sections.values())


async def _share_out(sections: dict[str, Section], shares: dict[str, float], budget: int) -> None:
    """Divides the room by the shares, then what is left among those that want more, and so on."""

    def wanting() -> list[str]:
        return [name for name, section in sections.items() if shares[name] and section.wants_more]

    for _ in range(_SHARING_ROUNDS):
        names, to_share = wanting(), _room(sections, budget)
        total = sum(shares[name] for name in names)
        for name in names:
            await sections[name].grow(int(to_share * shares[name] / total))
    for name in wanting():
        await sections[name].grow(_room(sections, budget))


def _drop_repeated_sentences(
    summary: Entry, reply: api.AssembleContextResponse, meter: Meter
) -> None:
    """Takes out what the summary quotes from a message under it, or says exactly as a part does."""
    under = range(summary.summary.first_message_id, summary.summary.last_message_id + 1)
    content = summary.content
    texts = [part.memory.content for part in reply.memories if part.memory.content in content]
    texts += [
        entry.content
        for entry in reply.related
        if (entry.session_id == summary.session_id and entry.id in under)
        or entry.content in content
    ]
    if texts and (rest := without_quotes_from(content, texts)) != content:
        # With nothing left to say it still marks its place, and its id can be expanded.
        summary.content, summary.truncated = rest or "…", True
        summary.token_count = meter.count(summary.content)


def _quotes(related: RankedSection[Entry]) -> list[str]:
    """A "Yes" must not seem to answer a question that merely stands before it here."""
    lines: list[str] = []
    shown = {key for candidate in related.chosen for key in candidate.parts}
    for candidate in related.chosen:
        (key, entry), *others = candidate.parts.items()
        if lines and not others and is_short(entry.content) and key - 1 not in shown:
            lines.append(GAP)
        lines.append(candidate.text)
    return lines


def _reply(
    memories: RankedSection[api.ContextMemory],
    related: RankedSection[Entry],
    history: History,
    meter: Meter,
) -> api.AssembleContextResponse:
    related.chosen.sort(key=lambda candidate: min(candidate.parts))
    reply = api.AssembleContextResponse(
        memories=[part for c in memories.chosen for part in c.parts.values()],
        related=[entry for c in related.chosen for entry in c.parts.values()],
    )
    for entry in (item.entry for item in history.items):
        if entry.depth:
            _drop_repeated_sentences(entry, reply, meter)
        reply.history.append(entry)
    lines = {memories.title: [c.text for c in memories.chosen], related.title: _quotes(related)}
    blocks = ["\n".join([title, *own]) for title, own in lines.items() if own]
    blocks += [history.title, render(reply.history)] if reply.history else []
    reply.text = SEPARATOR.join(blocks)
    reply.token_count = meter.total(reply.text, [*reply.related, *reply.history])
    return reply
