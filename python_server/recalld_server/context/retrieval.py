"""What a context recalls: pinned memories, and the memories and messages that bear on the query."""

import sys
import time
from collections.abc import Awaitable, Callable, Container, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import UTC
from functools import cache, partial
from typing import TypeVar

from recalld.v1 import context_pb2 as api
from recalld.v1.common_pb2 import Entry
from recalld_server.background import run_by_size, size_of, started
from recalld_server.context.active import Item
from recalld_server.context.examples import Reading
from recalld_server.context.explain import (
    Weighed,
    describe_memory,
    describe_message,
    settle_outcomes,
    weigh,
    with_outcomes,
)
from recalld_server.context.hits import MAX_MESSAGES, Hits, Searcher, id_of
from recalld_server.context.look_up import LookUp
from recalld_server.context.memory_lines import MemoryLines, by_subject
from recalld_server.context.profile import ProfileSection, is_shown
from recalld_server.context.question import Kind, Question, as_given, read_question, with_earlier
from recalld_server.context.quotes import Quoted, Quotes
from recalld_server.context.search import select_entries
from recalld_server.context.sections import Candidate, RankedSection, Shown
from recalld_server.context.visible import other_branches
from recalld_server.db.pool import Database
from recalld_server.db.scopes import ScopeRef
from recalld_server.memories.accesses import AccessLog
from recalld_server.memories.reach import Reach
from recalld_server.memories.recall import select_memories
from recalld_server.messages.masking import masked_words
from recalld_server.profile.cache import Known
from recalld_server.profile.choice import Chooser
from recalld_server.profile.facts import Fact
from recalld_server.profile.naming import fold
from recalld_server.profile.service import Profiles
from recalld_server.providers.embedders.calibration import Calibration
from recalld_server.providers.embedders.service import Embeddings
from recalld_server.requests.clock import read_clock
from recalld_server.search.corpus import Condition, Selection
from recalld_server.search.engine import Ranking, SearchEngine
from recalld_server.search.query import MATCH, Query
from recalld_server.search.ranking.ranker import Ranked
from recalld_server.sessions.rendering import Meter
from recalld_server.sessions.session import SessionRef, scope_of
from recalld_server.settings import Settings
from recalld_server.text.analysis import analyze_query
from recalld_server.text.excerpts import Excerpter
from recalld_server.text.secrets.masking import masked

T = TypeVar("T")

# The most tokens of the profile's further lines, and their share of the room.
_MOST_LINE_TOKENS = 1000
_LINES_SHARE = {Kind.REMARK: 0.72, Kind.REQUEST: 0.72, Kind.ABOUT_THE_PAST: 0.3}
# Among so many of the best hits, a newer memory on the subject of a relevant one is looked for.
_NEARBY_MEMORIES = 12
_SHORT_LINE_TOKENS = 12
# A memory gets one part in this many of the room, unless some is left over.
_MEMORY_PARTS = 6
_LEAST_MEMORY_TOKENS = 80
_NO_FACTS = Chooser((), None)
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@dataclass(frozen=True, slots=True)
class Services:
    db: Database
    embeddings: Embeddings
    calibration: Calibration
    engine: SearchEngine
    accesses: AccessLog
    profiles: Profiles
    settings: Settings


class Retrieval:
    """Finds the candidates of three sections. The caller lets each grow into its room."""

    def __init__(
        self,
        services: Services,
        request: api.AssembleContextRequest,
        reach: Reach,
        memory_filter: Condition,
        shares: Mapping[str, float],
        meter: Meter,
    ) -> None:
        self.pinned = RankedSection[api.ContextMemory]("# Pinned memories", meter)
        self.related = RankedSection[Entry]("# Relevant earlier messages", meter)
        self.memories = RankedSection[api.ContextMemory]("# Memories", meter, self.related)
        self._services = services
        self._has_profile = False
        self.request = request
        self._reach = reach
        self._memory_filter = memory_filter
        self.shares = shares
        self._meter = meter
        self._now = read_clock(request)
        self.zone = self._now.tzinfo or UTC
        self.profile = ProfileSection(_NO_FACTS, meter, self.zone)
        self._memory_selection = self._select_memories(pinned=False)
        self._searcher = Searcher(
            request, services.engine, services.embeddings, services.calibration, services.settings
        )
        # What the context shows beside the three sections.
        self.window: Shown = set()
        # Hits that don't make way, since one may be the successor of a line.
        self._staying: Shown = set()
        self._weighed_memories: list[Weighed] = []
        self._weighed_messages: list[Weighed] = []
        self._pinned_unread = 0
        # By share, the outcome of a row that was not weighed.
        self._unweighed = dict.fromkeys(("memories", "related"), api.OUTCOME_NOT_SEARCHED)
        # A prompt that turns out to be full recalls a second time, and repeats none of this work.
        self._read: dict[str, Awaitable[Question]] = {}
        self._ranked: dict[object, tuple[int, Hits | None]] = {}
        self.quoted = Quoted()
        self._excerpter = cache(Excerpter)
        self._known: Known | None = None
        self._may_have_pins = self._may_have_memories = bool(shares["memories"])
        today = self._now.date()
        self.today = f"Today is {_WEEKDAYS[today.weekday()]}, {today} ({self.zone})."

    @property
    def has_candidates(self) -> bool:
        return self.memories.wants_more or self.related.wants_more

    @property
    def degraded(self) -> bool:
        return self._searcher.degraded

    @property
    def pinned_omitted(self) -> int:
        return len(self.pinned.waiting) + self._pinned_unread

    async def known(self) -> Known:
        scope = scope_of(self.request.session)
        self._known = self._known or await self._services.profiles.cache.current(scope)
        return self._known

    async def find_pinned(self, room: int) -> None:
        """The most important first. Nothing about them depends on the query."""
        if not self._may_have_pins:
            return
        selection, limit = self._select_memories(pinned=True), max(room // _SHORT_LINE_TOKENS, 0)
        query = Query("", MATCH, None, analyze_query("", hints=False), limit + 8, self._now)
        ranking = await self._services.engine.rank(selection, query)
        self._may_have_pins = ranking.total > 0
        # Many users have only messages. An explanation says that their memories were searched.
        has_rows = any(head.size for head in ranking.search.heads)
        self._may_have_memories = has_rows or self.request.explain
        found = await self._memory_lines(selection, ranking, ranking.hits, "", room, pinned=True)
        self._pinned_unread = max(ranking.total - len(found), 0)
        self.pinned.offer(found, set())

    async def find_profile(self, room: int, shown: Shown) -> None:
        """The lines that every context starts with. Nothing about them depends on the query."""
        await self._load_profile()
        self.profile.fixed = self.profile.lasting(
            self._meter.budget, room, shown | self.pinned.shown
        )

    async def find_lines(
        self, question: Question, room: int, shown: Shown, most: int = _MOST_LINE_TOKENS
    ) -> None:
        """The further lines of the profile that are closest to the question."""
        await self._load_profile()
        profile = self.profile
        profile.added = []
        if room <= 0 or not profile.chooser.has_sentences:
            return
        texts = question.background + (() if question.reading == Reading.VAGUE else question.texts)
        prepared = {text: await self._searcher.prepared(text) for text in texts if text.strip()}
        queries = [(text, own.vector, judge.scale) for text, (own, judge) in prepared.items()]
        shown = shown | self.pinned.shown | profile.shown
        room = min(most, int(room * _LINES_SHARE[question.kind]))
        profile.added = profile.closest(queries, room, shown) if queries else []

    def add_lines(self, lines: Sequence[Fact], room: int, shown: Shown) -> None:
        """Those that fit, and that the chosen hits don't say already."""
        profile, quoted = self.profile, self._quoted_whole()
        texts = (own.shows for own in self.related.chosen if own.keys <= quoted)
        profile.add(
            lines, room, shown.union(self.pinned.shown, self.memories.shown, quoted, *texts)
        )
        for own in (self.memories, self.related):
            own.drop_repeats(profile.older_wordings(own.chosen + own.waiting, profile.shown))
            own.leave_to_profile(profile.shown)
        self._staying = self.memories.shown | self.related.shown

    def add_successors(self, room: int, shown: Shown, usual: int = sys.maxsize) -> None:
        """Nothing stale stands alone. `room` is what is left, and the last hits make way.

        Hits also make way to keep the cost within `usual`, the best one at twice that.
        """
        profile, sections = self.profile, (self.related, self.memories)
        before, added = (
            profile.cost(profile.chosen) + sum(own.cost for own in sections),
            profile.added,
        )
        while True:
            quoted = self._quoted_whole()
            profile.added = [fact for fact in added if not is_shown(quoted, fact)]
            recalled = self.memories.shown | self.pinned.shown
            keys = recalled | self.related.shown | profile.held
            profile.added += profile.successors(keys, shown | recalled | quoted | profile.shown)
            cost = profile.cost(profile.chosen) + sum(own.cost for own in sections)
            hits = sum(len(own.chosen) for own in sections)
            if cost - before <= min(room, {0: room, 1: 2 * usual}.get(hits, usual)):
                for own in sections:
                    own.leave_to_profile(profile.shown)
                return
            spare = (
                own
                for own in sections
                if own.chosen
                and self._staying.isdisjoint(own.chosen[-1].keys | own.chosen[-1].shows)
            )
            if not (section := next(spare, None)):
                profile.added = added
                return
            section.chosen.pop()

    def read_ahead(self, question: str) -> None:
        """Starts `read`, so that the embedder works while the caller does."""
        if question not in self._read:
            self._read[question] = started(self._read_question(question))

    async def read(self, question: str) -> Question:
        """The request's query, unless it is blank, takes the place of the question."""
        return await (self._read.get(question) or self._read_question(question))

    async def _read_question(self, question: str) -> Question:
        request = self.request
        text = request.query if request.query.strip() else question
        text = await run_by_size(len(text), masked, text)
        if request.query_embedding or not (self.shares["memories"] or self.shares["related"]):
            return as_given(text)
        asked = await read_question(text, self._searcher.read)
        # The caller's own cut decides what bears.
        if request.HasField("min_relevance") and asked.reading == Reading.VAGUE:
            return replace(asked, reading=Reading.OWN_SUBJECT)
        return asked

    def needs_earlier(self, asked: Question, question: str) -> bool:
        """A short query that is not the user's message is a caller's keywords, and stands alone."""
        if asked.reading != Reading.OWN_SUBJECT:
            return asked.reading == Reading.VAGUE
        request = self.request
        is_message = not request.query.strip() or fold(request.query) == fold(question)
        return asked.is_short and is_message and not request.query_embedding

    async def with_earlier(self, asked: Question, earlier: Sequence[Entry]) -> Question:
        earlier = await run_by_size(size_of(earlier), lambda: list(map(masked_words, earlier)))
        return await with_earlier(asked, earlier, self._searcher.read)

    async def find_memories(
        self, question: Question, room: int, shown: Shown, few: int | None = None
    ) -> None:
        found: list[Candidate[api.ContextMemory]] = []
        self._weighed_memories = []
        self._note_search("memories", room)
        wanted, selection = room > 0 and self._may_have_memories, self._memory_selection
        if wanted and (hits := await self._searcher.memories(selection, question, few)):
            found = await self._remembered(hits, question, room, few)
            self._unweighed["memories"] = api.OUTCOME_OUTRANKED
            if self.request.explain:
                engine = self._services.engine
                self._weighed_memories = await weigh(engine, hits, found, describe_memory)
        self._offer(self.memories, found, shown | self.pinned.shown)

    async def find_related(
        self,
        question: Question,
        room: int,
        shown: Shown,
        newest: Sequence[int],
        first: Sequence[Item] = (),
        few: int | None = None,
    ) -> None:
        """`newest` has the keys of the newest turn, and `first` what to quote before any hit."""
        found: list[Candidate[Entry]] = []
        shown, self._weighed_messages = shown | self.pinned.shown, []
        self._note_search("related", room)
        if room > 0 and self.shares["related"]:
            found = await self._quoted(question, room, shown, newest, first, few)
        self._offer(self.related, found, shown)
        self.related.drop_repeats(self.memories.shown)

    async def least_cost(
        self, question: Question, room: int, newest: Sequence[int], excerpted: Container[int]
    ) -> float:
        """Of what `find_related` would add to the window, judged without reading any of it."""
        limit, wanted = _usual_limit(room), self.shares["related"]
        if not (hits := wanted and await self._message_hits(question, None, newest, limit)):
            return 0
        return (await self._quotes(question, room, None)).least_cost(hits, self.window, excerpted)

    def considered(
        self, is_recalled: Callable[[api.PromptSource], bool] | None = None
    ) -> list[api.Considered]:
        """Empty without `explain`. `is_recalled` overrides which hits were recalled."""
        return with_outcomes(
            self._weighed_memories + self._weighed_messages,
            self.window | self.pinned.shown | self.profile.held,
            self.memories.shown | self.related.shown,
            is_recalled,
        )

    async def explain(self, reply: api.AssembleContextResponse) -> None:
        """Completes the explanation of a reply that has all else."""
        settle_outcomes(reply, reply.considered)
        request, services = self.request, self._services
        if request.look_up.strip():
            withheld = (await self.known()).withheld
            look_up = LookUp(services.engine, request, self._now, withheld, self._unweighed)
            pins = bool(self.shares["memories"])
            await look_up.add_memories(reply, self._reach, self._memory_selection, pins=pins)
            await look_up.add_messages(reply, self._select_messages())
            settle_outcomes(reply, reply.looked_up)

    def note_accesses(self) -> None:
        if self.request.preview:
            return
        now, org = time.time(), self.request.session.org_id
        for candidate in self.pinned.chosen + self.memories.relevant:
            for key, part in candidate.parts.items():
                scope = ScopeRef.of_store(org, part.memory.store_id, part.memory.user_id)
                self._services.accesses.note(org, scope.id, key, now)

    def _quoted_whole(self) -> Shown:
        parts = (part for own in self.related.chosen for part in own.parts.items())
        return {key for key, entry in parts if not entry.truncated}

    def _note_search(self, share: str, room: int) -> None:
        is_full = room <= 0 and self.shares[share]
        self._unweighed[share] = api.OUTCOME_NO_ROOM if is_full else api.OUTCOME_NOT_SEARCHED

    def _offer(self, section: RankedSection[T], found: list[Candidate[T]], shown: Shown) -> None:
        in_profile = self.profile.shown
        section.offer(found, shown | self.profile.older_wordings(found, shown | in_profile))
        section.leave_to_profile(in_profile)

    async def _load_profile(self) -> None:
        request, services, facts = self.request, self._services, list[Fact]()
        if self._has_profile or not request.session.user_id:
            return
        self._has_profile = True
        session = SessionRef.of(request.session)
        if self._may_have_memories:
            facts += await services.profiles.memories.of(
                self._select_memories(pinned=False, org_wide=False)
            )
        profile = await services.profiles.cache.profile(await self.known())
        others = {own.session_id for own in profile.sentences} - {session.id}
        if others and self.shares["related"] and not request.exclude_other_sessions:
            others = await other_branches(services.db, session)
        if vectors := [*profile.vectors[:1], *(fact.vector for fact in facts[:1])]:
            scale = await self._searcher.scale(vectors[0])
            self.profile.chooser = await services.profiles.chooser(
                session.scope, profile, others, facts, scale
            )

    def _select_memories(self, *, pinned: bool, org_wide: bool = True) -> Selection:
        reach, condition = self._reach, deepcopy(self._memory_filter)
        if pinned:
            condition.add("t.pinned")
        if not org_wide:
            reach = replace(reach, include_org_wide=False, as_member=False)
        return select_memories(reach, condition)

    def _select_messages(self) -> Selection:
        request, condition = self.request, Condition()
        condition.add("t.depth = 0")
        # Sessions without a user belong to different people.
        others = bool(request.session.user_id) and not request.exclude_other_sessions
        return select_entries(request.session, condition, whole_scope=others)

    async def _remembered(
        self, hits: Hits, question: Question, room: int, few: int | None
    ) -> list[Candidate[api.ContextMemory]]:
        if not (best := hits.bearing):
            return []
        taken = set(map(id_of, best))
        nearby = [hit for hit in hits.ranking.hits[:_NEARBY_MEMORIES] if id_of(hit) not in taken]
        found = await self._memory_lines(
            hits.selection, hits.ranking, best + nearby, question.words, room, brief=bool(few)
        )
        return by_subject(found[: len(best)], found[len(best) :])

    async def _memory_lines(
        self,
        selection: Selection,
        ranking: Ranking,
        hits: Sequence[Ranked],
        query_text: str,
        room: int,
        *,
        pinned: bool = False,
        brief: bool = False,
    ) -> list[Candidate[api.ContextMemory]]:
        lines = MemoryLines(self._meter, self.zone, self._excerpter(query_text))
        size = max(0 if brief else room // _MEMORY_PARTS, _LEAST_MEMORY_TOKENS)
        found: list[Candidate[api.ContextMemory]] = []
        async for batch in self._services.engine.fetch(selection, ranking, hits):
            made = (
                lines.candidate(h.key, row, size, whole_content=pinned) for h, row in batch.hits
            )
            await run_by_size(sum(len(row[0]) for _, row in batch.hits), found.extend, made)
            if sum(candidate.cost for candidate in found if candidate.cost <= room) > 2 * room:
                break
        return found

    async def _quoted(
        self,
        question: Question,
        room: int,
        shown: Shown,
        newest: Sequence[int],
        first: Sequence[Item],
        few: int | None,
    ) -> list[Candidate[Entry]]:
        for limit in sorted({_usual_limit(0 if few else room), MAX_MESSAGES}):
            if not (hits := await self._message_hits(question, few, newest, limit)):
                return []
            quotes = await self._quotes(question, room, few)
            found = await quotes.of_hits(hits, shown)
            # It searches further only if most hits were repeats, which will be left out.
            if (
                few
                or 2 * len({c.shows for c in found}) >= len(found)
                or hits.ranking.total <= limit
            ):
                break
        assert hits
        if self.request.explain:
            describe = partial(describe_message, quotes.withheld, quotes.session.id)
            self._weighed_messages = await weigh(self._services.engine, hits, found, describe)
            self._unweighed["related"] = api.OUTCOME_OUTRANKED
        size = size_of(item.entry for item in first)
        return [await run_by_size(size, quotes.of_entry, i.key, i.entry) for i in first] + found

    async def _message_hits(
        self, question: Question, few: int | None, newest: Sequence[int], limit: int
    ) -> Hits | None:
        if self._ranked.get(asked := (question, few, *newest), (0, None))[0] < limit:
            sentences = await self._services.profiles.cache.for_ranking(await self.known())
            selection = self._select_messages()
            hits = await self._searcher.messages(selection, sentences, question, few, newest, limit)
            self._ranked[asked] = limit, hits
        return self._ranked[asked][1]

    async def _quotes(self, question: Question, room: int, few: int | None) -> Quotes:
        return Quotes(
            self._services.db,
            self._services.engine,
            SessionRef.of(self.request.session),
            (await self.known()).withheld,
            self._meter,
            self.zone,
            self._excerpter(question.words),
            room,
            self.quoted,
            brief=bool(few) or question.reading == Reading.LAST_SESSION,
            mask_secrets=self.request.mask_secrets,
        )


def _usual_limit(room: int) -> int:
    return min(room // 16 + 60, MAX_MESSAGES)
