"""What a context recalls: pinned memories, and the memories and messages that bear on the query."""

import time
from collections.abc import Callable, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from datetime import UTC

from recalld.v1 import context_pb2 as api
from recalld.v1.common_pb2 import Entry
from recalld.v1.memory_pb2 import Scope
from recalld_server.context.active import Item, is_heavy
from recalld_server.context.excerpts import Excerpter
from recalld_server.context.memory_lines import MemoryLines, by_subject, newest_first
from recalld_server.context.quotes import Quotes, in_order, quote_lines
from recalld_server.context.rendering import SEPARATOR, Meter
from recalld_server.context.search import select_entries
from recalld_server.context.sections import Candidate, RankedSection, Shown
from recalld_server.db.pool import Database
from recalld_server.db.scopes import ScopeRef
from recalld_server.memories.accesses import AccessLog
from recalld_server.memories.recall import select_memories
from recalld_server.providers.embedders.base import EmbedderError
from recalld_server.providers.embedders.calibration import Calibration
from recalld_server.providers.embedders.service import Embeddings
from recalld_server.requests.clock import read_clock
from recalld_server.runtime.background import off_loop_if
from recalld_server.search.corpus import Condition, Selection
from recalld_server.search.engine import Ranking, SearchEngine
from recalld_server.search.query import HYBRID, MATCH, Query, prepare_query
from recalld_server.search.ranking.ranker import Ranked
from recalld_server.search.relevance import Relevance
from recalld_server.search.text.analysis import analyze_query
from recalld_server.sessions.session import SessionRef, scope_of
from recalld_server.settings import Settings

_MAX_MEMORIES = 100
# Among so many of the best hits, a newer memory on the subject of a relevant one is looked for.
_NEARBY_MEMORIES = 12
_HEAVY_BYTES = 64 * 1024
_MAX_RELATED = 250
_SHORT_LINE_TOKENS = 12
# A memory gets one part in this many of the room, unless some is left over.
_MEMORY_PARTS = 6
_LEAST_MEMORY_TOKENS = 80
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@dataclass(frozen=True, slots=True)
class Services:
    db: Database
    embeddings: Embeddings
    calibration: Calibration
    engine: SearchEngine
    accesses: AccessLog
    settings: Settings
    is_compacting: Callable[[SessionRef], bool]


class Retrieval:
    """Finds the candidates of three sections. The caller lets each grow into its room."""

    def __init__(
        self,
        services: Services,
        request: api.AssembleContextRequest,
        memory_filter: Condition,
        shares: Mapping[str, float],
        meter: Meter,
    ) -> None:
        self.pinned = RankedSection[api.ContextMemory]("# Pinned memories", meter)
        self.related = RankedSection[Entry]("# Relevant earlier messages", meter)
        self.memories = RankedSection[api.ContextMemory]("# Memories", meter, self.related)
        self._services = services
        self._request = request
        self._memory_filter = memory_filter
        self._shares = shares
        self._meter = meter
        self._now = read_clock(request)
        self.zone = self._now.tzinfo or UTC
        self._memory_selection = self._select_memories(pinned=False)
        self._query: tuple[Query, Relevance] | None = None
        self._pinned_unread = 0
        self._degraded = False
        today = self._now.date()
        self.today = f"Today is {_WEEKDAYS[today.weekday()]}, {today} ({self.zone})."

    @property
    def has_candidates(self) -> bool:
        return self.memories.wants_more or self.related.wants_more

    async def find_pinned(self, room: int) -> None:
        """The most important first. Nothing about them depends on the query."""
        if not self._shares["memories"]:
            return
        selection, limit = self._select_memories(pinned=True), max(room // _SHORT_LINE_TOKENS, 0)
        query = Query("", MATCH, None, analyze_query("", hints=False), limit + 8, self._now)
        ranking = await self._services.engine.rank(selection, query)
        found = await self._memory_lines(selection, ranking, ranking.hits, "", room, pinned=True)
        self._pinned_unread = max(ranking.total - len(found), 0)
        self.pinned.offer(found, set())

    async def find_memories(self, question: str, room: int, shown: Shown) -> None:
        """`question` stands in for a blank query. A second call replaces what the first found."""
        self.memories.waiting = []
        if room <= 0 or not self._shares["memories"]:
            return
        query, relevance = await self._prepared(question)
        selection = self._memory_selection
        ranking = await self._rank(selection, query)
        if not (hits := relevance.of_memories(ranking.hits, ranking.total)):
            return
        taken = {(hit.scope, hit.key) for hit in hits}
        nearby = [h for h in ranking.hits[:_NEARBY_MEMORIES] if (h.scope, h.key) not in taken]
        found = await self._memory_lines(selection, ranking, hits + nearby, query.text, room)
        ordered = by_subject(found[: len(hits)], found[len(hits) :])
        self.memories.offer(ordered, shown | self.pinned.shown)

    async def find_related(
        self,
        question: str,
        room: int,
        shown: Shown,
        newest: Sequence[int],
        first: Sequence[Item] = (),
    ) -> None:
        """`newest` has the keys of the newest turn, and `first` what to quote before any hit."""
        if room <= 0 or not self._shares["related"]:
            return
        query, relevance = await self._prepared(question)
        if query.mode == MATCH:
            return
        # Left in, the question would match itself, and lift what was said around it.
        query = replace(query, unwanted=newest, limit=min(room // 16 + 60, _MAX_RELATED))
        await self._find_related(query, relevance, room, shown | self.pinned.shown, first)

    def pinned_text(self) -> str:
        return _block(self.pinned.title, [c.text for c in newest_first(self.pinned.chosen)])

    def recalled_text(self) -> str:
        blocks = (
            _block(self.memories.title, [c.text for c in newest_first(self.memories.chosen)]),
            _block(self.related.title, quote_lines(in_order(self.related.chosen))),
        )
        return SEPARATOR.join(filter(None, blocks))

    def reply(self) -> api.AssembleContextResponse:
        """With all but the history and the texts."""
        memories = [*newest_first(self.pinned.chosen), *self.memories.chosen]
        return api.AssembleContextResponse(
            memories=[part for candidate in memories for part in candidate.parts.values()],
            related=[
                e for candidate in in_order(self.related.chosen) for e in candidate.parts.values()
            ],
            degraded=self._degraded,
            pinned_omitted=len(self.pinned.waiting) + self._pinned_unread,
        )

    def note_accesses(self) -> None:
        now, org = time.time(), self._request.session.org_id
        for candidate in self.pinned.chosen + self.memories.chosen:
            for key, part in candidate.parts.items():
                scope = ScopeRef.of_store(org, part.memory.store_id, part.memory.user_id)
                self._services.accesses.note(org, scope.id, key, now)

    def _select_memories(self, *, pinned: bool) -> Selection:
        request, named = self._request, self._request.session
        condition = deepcopy(self._memory_filter)
        if pinned:
            condition.add("t.pinned")
        return select_memories(
            Scope(org_id=named.org_id, store_id=request.store_id, user_id=named.user_id),
            condition,
            include_org_wide=request.include_org_wide,
            all_stores=request.all_stores,
        )

    async def _prepared(self, question: str) -> tuple[Query, Relevance]:
        if not self._query:
            request, services = copy(self._request), self._services
            if not request.query.strip():
                request.query = question[: services.settings.max_query_chars]
            query = await prepare_query(
                request, HYBRID, _MAX_MEMORIES, services.embeddings, services.settings
            )
            query.describe_hits = True
            self._query = query, await self._relevance(query)
        return self._query

    async def _relevance(self, query: Query) -> Relevance:
        if query.min_relevance is not None or query.vector is None:
            return Relevance(query, None)
        try:
            return Relevance(query, await self._services.calibration.scale_for(query.vector))
        except (EmbedderError, TimeoutError):
            self._degraded = True
            return Relevance(query, None)

    async def _rank(self, selection: Selection, query: Query) -> Ranking:
        ranking = await self._services.engine.rank(selection, query)
        self._degraded |= ranking.degraded
        return ranking

    async def _memory_lines(
        self,
        selection: Selection,
        ranking: Ranking,
        hits: Sequence[Ranked],
        query_text: str,
        room: int,
        *,
        pinned: bool = False,
    ) -> list[Candidate[api.ContextMemory]]:
        lines = MemoryLines(self._meter, self.zone, Excerpter(query_text))
        size = max(room // _MEMORY_PARTS, _LEAST_MEMORY_TOKENS)
        found: list[Candidate[api.ContextMemory]] = []
        async for batch in self._services.engine.fetch(selection, ranking, hits):
            made = (
                lines.candidate(h.key, row, size, whole_content=pinned) for h, row in batch.hits
            )
            heavy = sum(len(row[0]) for _, row in batch.hits) > _HEAVY_BYTES
            await off_loop_if(heavy, found.extend, made)
            if sum(candidate.cost for candidate in found if candidate.cost <= room) > 2 * room:
                break
        return found

    async def _find_related(
        self,
        query: Query,
        relevance: Relevance,
        room: int,
        shown: Shown,
        first: Sequence[Item],
    ) -> None:
        request, db, engine = self._request, self._services.db, self._services.engine
        condition = Condition()
        condition.add("t.depth = 0")
        # Sessions without a user belong to different people.
        others = bool(request.session.user_id) and not request.exclude_other_sessions
        selection = select_entries(request.session, condition, whole_scope=others)
        scope, zone = scope_of(request.session), self.zone
        for limit in sorted({query.limit, _MAX_RELATED}):
            quotes = Quotes(db, engine, scope, self._meter, zone, Excerpter(query.text), room)
            ranking = await self._rank(selection, replace(query, limit=limit))
            hits = relevance.of_messages(ranking.hits, ranking.total)
            found = await quotes.of_hits(selection, ranking, hits, shown)
            # It searches further only if most hits were repeats, which will be left out.
            if 2 * len({c.shows for c in found}) >= len(found) or ranking.total <= limit:
                break
        heavy = is_heavy(item.entry for item in first)
        opening = [await off_loop_if(heavy, quotes.of_entry, i.key, i.entry) for i in first]
        self.related.offer([*opening, *found], shown)


def _block(title: str, lines: list[str]) -> str:
    return "\n".join([title, *lines]) if lines else ""
