"""Ranks a user's memories and messages for a question, and tells which hits bear on it."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import zip_longest

from recalld.v1 import context_pb2 as api
from recalld_server.context.examples import EXAMPLES, Reading, has_other_words, reading_of
from recalld_server.context.question import Question
from recalld_server.context.search import leave_out_session
from recalld_server.providers.embedders.base import EmbedderError, Vectors
from recalld_server.providers.embedders.calibration import Calibration, Scale
from recalld_server.providers.embedders.service import Embeddings
from recalld_server.search.corpus import Selection
from recalld_server.search.engine import Ranking, SearchEngine
from recalld_server.search.query import HYBRID, KEYWORD, MATCH, Query, prepare_query
from recalld_server.search.ranking.ranker import Ranked
from recalld_server.search.relevance import SHORT_ANSWER_WORDS, Relevance
from recalld_server.search.sentences import Sentences
from recalld_server.sessions.session import SESSION_KEYS
from recalld_server.settings import Settings
from recalld_server.text import traits

MAX_MEMORIES, MAX_MESSAGES = 100, 250
# How many memories, and how many messages, are recalled for what a question is read with.
_BACKGROUND_HITS = 3

# A hit's scope and key.
HitId = tuple[str, int]


def id_of(hit: Ranked) -> HitId:
    return hit.scope, hit.key


@dataclass(slots=True)
class Hits:
    selection: Selection
    ranking: Ranking
    # Those that bear on the question, best first.
    bearing: list[Ranked]
    # The keys of the messages that are worth quoting at length.
    strong: set[int] = field(default_factory=set)
    # Those that bear too, but are not among the few that may be recalled.
    passed_over: list[Ranked] = field(default_factory=list)

    def keep(self, best: list[Ranked]) -> None:
        kept = set(map(id_of, best))
        self.passed_over += [hit for hit in self.bearing if id_of(hit) not in kept]
        self.bearing = best


@dataclass(slots=True)
class Searcher:
    """Embeds each text once."""

    request: api.AssembleContextRequest
    engine: SearchEngine
    embeddings: Embeddings
    calibration: Calibration
    settings: Settings
    degraded: bool = False
    _queries: dict[str, tuple[Query, Relevance]] = field(default_factory=dict)

    async def read(self, text: str) -> Reading:
        query, relevance = await self.prepared(text)
        if query.vector is None or self.degraded:
            return Reading.OWN_SUBJECT
        try:
            cosines = await self.calibration.cosines(query.vector, EXAMPLES)
        except (EmbedderError, TimeoutError):
            self.degraded = True
            return Reading.OWN_SUBJECT
        return reading_of(query, cosines, relevance.scale)

    async def memories(
        self, selection: Selection, question: Question, few: int | None
    ) -> Hits | None:
        async def search(text: str) -> Hits:
            query, relevance = await self.prepared(text)
            ranking = await self.rank(selection, query)
            return Hits(selection, ranking, relevance.of_memories(ranking.hits, ranking.total))

        return await _search_all(question, search, lambda hits, count: hits[:count], few)

    async def messages(
        self,
        selection: Selection,
        sentences: Sentences,
        question: Question,
        few: int | None,
        newest: Sequence[int],
        limit: int,
    ) -> Hits | None:
        # Left in, a text would match itself, and lift what was said around it.
        bases = {key - key % SESSION_KEYS for key in newest}
        searched = [*newest, *(base + own for base in bases for own in question.background_ids)]

        async def search(text: str) -> Hits | None:
            query, relevance = await self.prepared(text)
            if query.mode == MATCH:
                return None
            unwanted = newest if text in question.texts else searched
            query = replace(query, unwanted=unwanted, limit=limit, sentences=sentences)
            ranking = await self.rank(selection, query)
            judged = relevance.of_messages(ranking.hits, ranking.total)
            strong = {hit.key for hit, is_strong in judged if is_strong}
            bearing = [hit for hit, _ in judged]
            if query.min_relevance is None:
                bearing = _without_bare_replies(sentences, bearing)
            return Hits(selection, ranking, bearing, strong)

        hits = await _search_all(question, search, partial(_best_messages, sentences), few)
        if question.reading == Reading.LAST_SESSION:
            return _merged([hits, await self._last_session(selection, question.text, limit)])
        return hits

    async def _last_session(self, selection: Selection, text: str, limit: int) -> Hits | None:
        """The messages of the session that was spoken in last, but for the request's own."""
        query, _ = await self.prepared(text)
        others = replace(selection, condition=deepcopy(selection.condition))
        leave_out_session(others.condition, self.request.session)
        listing = replace(query, text="", mode=MATCH, vector=None, limit=1)
        if not (newest := (await self.rank(others, listing)).hits):
            return None
        base = newest[0].key - newest[0].key % SESSION_KEYS
        last = replace(selection, condition=deepcopy(selection.condition))
        last.condition.add("t.key > {0}::bigint AND t.key < {1}::bigint", base, base + SESSION_KEYS)
        ranking = await self.rank(last, replace(query, limit=MAX_MESSAGES))
        # The user's messages name the subjects. The first says why the session was begun, and
        # the newest where it was left.
        asked = sorted(hit.key for hit in ranking.hits if hit.traits & traits.BY_USER)
        hits = sorted(
            ranking.hits, key=lambda h: (h.key not in asked[:1], h.key not in asked, -h.key)
        )
        return Hits(selection, ranking, hits[:limit], {hit.key for hit in hits})

    async def rank(self, selection: Selection, query: Query) -> Ranking:
        ranking = await self.engine.rank(selection, query)
        self.degraded |= ranking.degraded
        return ranking

    async def prepared(self, text: str) -> tuple[Query, Relevance]:
        if text not in self._queries:
            request = copy(self.request)
            request.query = text[: self.settings.max_query_chars]
            # An embedder that is down is waited for once, however many texts there are.
            mode = KEYWORD if self.degraded else HYBRID
            query = await prepare_query(request, mode, MAX_MEMORIES, self.embeddings, self.settings)
            query.mode = HYBRID if query.mode == KEYWORD else query.mode
            self.degraded |= query.degraded
            query.describe_hits, query.explain = True, request.explain
            self._queries[text] = query, await self._relevance(query)
        return self._queries[text]

    async def scale(self, vector: Vectors) -> Scale | None:
        if not self.degraded:
            try:
                return await self.calibration.scale_for(vector)
            except (EmbedderError, TimeoutError):
                self.degraded = True
        return None

    async def _relevance(self, query: Query) -> Relevance:
        if query.min_relevance is not None or query.vector is None:
            return Relevance(query, None)
        return Relevance(query, await self.scale(query.vector))


async def _search_all(
    question: Question,
    search: Callable[[str], Awaitable[Hits | None]],
    best: Callable[[list[Ranked], int], list[Ranked]],
    few: int | None,
) -> Hits | None:
    """With `few`, only so many of the best bear, whether or not they are shown already."""
    own = _merged([await search(text) for text in question.texts])
    if own and question.reading != Reading.OWN_SUBJECT:
        # It may still name something, as "Yes, the Lisbon one" does.
        names = has_other_words(question.text)
        own.bearing = [hit for hit in own.bearing if names and hit.telling_terms]
    if own and few:
        own.keep(best(own.bearing, few))
    # "What is my dog called?" is short, but needs no help once the dog is found.
    is_found = own and any(hit.telling_terms for hit in own.bearing)
    if is_found and question.reading == Reading.OWN_SUBJECT and traits.asks(question.text):
        return own
    if beside := _merged([await search(text) for text in question.background]):
        beside.keep(best(beside.bearing, _BACKGROUND_HITS))
    return _merged([own, beside])


def _is_bare(hit: Ranked) -> bool:
    """Such as "Got it." or "No.", which mean nothing alone."""
    is_telling = hit.telling_terms or hit.traits & traits.SPECIFIC
    return hit.length <= SHORT_ANSWER_WORDS and not is_telling


def _without_bare_replies(sentences: Sentences, hits: list[Ranked]) -> list[Ranked]:
    """The model's stays only after a hit that is a question or a request."""
    asking = {h.key for h in hits if h.traits & traits.ASKS or h.key not in sentences.keys}
    return [
        hit
        for hit in hits
        if hit.traits & (traits.BY_ASSISTANT | traits.ASKS) != traits.BY_ASSISTANT
        or not _is_bare(hit)
        or hit.key - 1 in asking
    ]


def _best_messages(sentences: Sentences, hits: list[Ranked], count: int) -> list[Ranked]:
    """A question comes with its answer. A "Got it." takes no place, and a user's "No." stays."""
    asking = {hit.key for hit in hits if hit.traits & traits.ASKS}
    short = {hit.key for hit in hits if hit.length <= SHORT_ANSWER_WORDS}
    telling = [hit.key for hit in hits if not _is_bare(hit) or hit.key in sentences.keys]
    best = set(telling[:count])
    keys = best | ({key - 1 for key in best & short} & asking) | {key + 1 for key in best & asking}
    keys |= short & {h.key for h in hits if h.key - 1 in best and h.traits & traits.BY_USER}
    return [hit for hit in hits if hit.key in keys]


def _merged(searches: list[Hits | None]) -> Hits | None:
    if len(found := [hits for hits in searches if hits]) < 2:
        return next(iter(found), None)
    bearing = _in_turns(hits.bearing for hits in found)
    ranked = {id_of(hit): hit for hit in _in_turns(hits.ranking.hits for hits in found)}
    ranked |= {id_of(hit): hit for hit in bearing}
    # The rankings may be of different versions, so their cached rows are not used.
    ranking = replace(found[-1].ranking, hits=list(ranked.values()), snapshots=None)
    strong = {key for hits in found for key in hits.strong}
    passed_over = [hit for hits in found for hit in hits.passed_over]
    return Hits(found[0].selection, ranking, bearing, strong, passed_over)


def _in_turns(lists: Iterable[list[Ranked]]) -> list[Ranked]:
    """The best of each list, then the second best of each, and so on."""
    hits: dict[HitId, Ranked] = {}
    for hit in (hit for row in zip_longest(*lists) for hit in row if hit):
        hits.setdefault(id_of(hit), hit)
    return list(hits.values())
