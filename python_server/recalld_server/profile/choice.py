"""Chooses which facts a context shows: the most lasting, the closest, and what replaced them."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from recalld.v1 import context_pb2 as api
from recalld.v1.memory_pb2 import Memory
from recalld_server.profile.classifier import LASTING
from recalld_server.profile.facts import Fact
from recalld_server.profile.labelled import NEWS
from recalld_server.profile.model import Sentence
from recalld_server.profile.paraphrases import gist
from recalld_server.profile.wording import asks
from recalld_server.providers.embedders.base import Vectors
from recalld_server.providers.embedders.calibration import Scale
from recalld_server.sessions.session import entry_id
from recalld_server.text.analysis import speaker_terms

# What a kind adds to `lasting`, in the part that every context starts with.
_RANK: dict[int, float] = {
    api.PROFILE_LINE_KIND_INSTRUCTION: 0.6,
    api.PROFILE_LINE_KIND_HEALTH: 0.6,
    api.PROFILE_LINE_KIND_IDENTITY: 0.4,
    api.PROFILE_LINE_KIND_FACT: 0.1,
}
# What it adds to tell of a change, which may outdate other lines.
_NEWS_RANK = 0.4
_PER_IMPORTANCE, _USUAL_IMPORTANCE = 0.05, 5
# A longer memory is a note rather than a fact, and is shown only when a search finds it.
_LONGEST_CHARS = 400
# A question, or a line beyond this length, is mostly about its own turn, and counts less.
_USUAL_CHARS, _PER_CHAR, _PER_QUESTION = 110, 0.004, 0.15
# A sentence that ranks lower is left to the turns that it is close to.
_LEAST_RANK = 0.8
# For a turn, in deviations of the cosines: the worth of `lasting`, and of all the query's words.
_LASTING_WORTH, _WORDS_WORTH = 2.8, 2.5
# The worth of the cosines of a language that the embedder reads poorly.
_FOREIGN_WORTH = 0.5
# There, a sentence needs only this `lasting`.
_LEAST_FOREIGN = 0.25
# A sentence needs this much closeness to a query for each point that it falls short of LASTING.
_CLOSENESS_PER_DOUBT = 0.9
# Likeness is a cosine on a scale from 0, for unrelated texts, to 1.
_SAME_SUBJECT, _NEARBY = 0.55, 0.25
# A fact comes with so many of the later ones on each of its subjects, and of the closest.
_SUCCESSORS = 2
# The least `lasting` of a line that may replace another, and of an instruction on the same subject.
_LEAST_SUCCESSOR, _LEAST_REVERSAL = 0.3, 0.15
# A sentence with less `lasting` may tell of one occasion, so only its words bring later ones.
_LEAST_STALE = 0.6
# A word is rare if at most so many facts have it.
_RARE_HOLDERS = 8
# What it adds to the likeness of two facts that they alone have a word.
_OWN_WORD_LIKENESS = 0.3
# So many facts in a row that don't fit end the search for one that does.
_MISSES = 8

Cost = Callable[[Fact], int]
# A query's text, its vector, and the scale of its cosines.
Asked = tuple[str, Vectors | None, Scale | None]


class Chooser:
    """It doesn't change, so calls share it."""

    def __init__(self, facts: Iterable[Fact], scale: Scale | None) -> None:
        self._facts = sorted(facts, key=lambda fact: (-fact.at, -fact.key, -_start(fact)))
        self._scale = scale
        self._knows_language = bool(scale and scale.knows_language)
        self._places = {fact: place for place, fact in enumerate(self._facts)}
        self._vectors = np.array([fact.vector for fact in self._facts], np.float32)
        self._lasting = np.array([fact.judgement.lasting for fact in self._facts])
        self._subjects = np.array([fact.judgement.subjects for fact in self._facts], np.uint64)
        self._is_said = np.array([isinstance(fact.source, Sentence) for fact in self._facts], bool)
        clutter = np.array([_clutter(fact.text) for fact in self._facts])
        self._clarity = self._lasting - clutter * (self._lasting < LASTING)
        self._may_follow = self._clarity >= np.array([_bar_to_follow(f) for f in self._facts])
        # A short memory was written as a fact, whatever the classifier makes of it.
        self._can_go_stale = (~self._is_said & (clutter == 0)) | (self._lasting >= _LEAST_STALE)
        self._holders: dict[str, list[int]] = {}
        self._named: dict[Hashable, list[Fact]] = {}
        for place, fact in enumerate(self._facts):
            for term in gist(fact.text).terms:
                self._holders.setdefault(term, []).append(place)
            for name in fact.names:
                self._named.setdefault(name, []).append(fact)
        self._newest = self._find_newest()
        # By place, the results of `_closest_later` and `_later_on_subjects`.
        self._closest: dict[int, list[int]] = {}
        self._later: dict[int, list[int]] = {}
        self.lasting_first = self._rank()
        self.has_sentences = bool(self._is_said.any())
        names = {fact.speaker for fact in self._facts if fact.speaker}
        self.speakers = {term for name in names for term in speaker_terms(name)}

    def named(self, names: Iterable[Hashable]) -> list[Fact]:
        """Those that have one of these among their `names`."""
        return self.newest_first(fact for name in names for fact in self._named.get(name, ()))

    def newest_first(self, facts: Iterable[Fact]) -> list[Fact]:
        return sorted(set(facts), key=self._places.__getitem__)

    def _rank(self) -> list[Fact]:
        def rank(fact: Fact) -> float:
            lasting, kind, subjects = fact.judgement
            importance = (
                fact.source.importance if isinstance(fact.source, Memory) else _USUAL_IMPORTANCE
            )
            bonus = _RANK.get(kind, 0) + _NEWS_RANK * bool(subjects & NEWS)
            # The kind counts only as far as the classifier is sure of the line.
            bonus *= max(lasting - LASTING, 0) / (1 - LASTING)
            return (
                lasting
                - _clutter(fact.text)
                + bonus
                + _PER_IMPORTANCE * (importance - _USUAL_IMPORTANCE)
            )

        short = (f for f in self._facts if len(f.text) <= _LONGEST_CHARS)
        facts = (f for f in short if isinstance(f.source, Memory) or rank(f) >= _LEAST_RANK)
        # Pinned memories have room of their own.
        unpinned = (f for f in facts if not (isinstance(f.source, Memory) and f.source.pinned))
        return sorted(unpinned, key=rank, reverse=True)

    def closest_first(self, queries: Sequence[Asked]) -> tuple[float, Iterator[Fact]]:
        """The sentences worth showing for these queries, and how close the closest lasting one is.

        Closeness is 0 for an unrelated text, and 1 for an answer.
        """
        count = len(self._facts)
        scores, closeness = np.full(count, -np.inf), np.zeros(count)
        for text, vector, scale in queries:
            shared, total = np.zeros(count), 0.0
            for places in filter(None, map(self._holders.get, gist(text).terms)):
                shared[places] += (weight := math.log(1 + count / len(places)))
                total += weight
            shared /= max(total, 2 * math.log(1 + count))
            score, close = _WORDS_WORTH * shared, shared
            if vector is not None and scale:
                cosines = self._vectors @ vector
                worth = 1 if scale.knows_language else _FOREIGN_WORTH
                score = score + worth * (cosines - cosines.mean()) / max(cosines.std(), 0.02)
                scaled = (cosines - scale.unrelated) / (scale.related - scale.unrelated)
                # In a language that the embedder reads poorly, any line may bear on the query.
                may_bear = scaled if scale.knows_language else self._lasting >= _LEAST_FOREIGN
                close = np.maximum(close, may_bear)
            scores, closeness = np.maximum(scores, score), np.maximum(closeness, close)
        lasts = self._lasting >= LASTING
        bar = _CLOSENESS_PER_DOUBT * (LASTING - self._clarity)
        is_wanted = self._is_said & (lasts | (closeness >= bar))
        order = np.argsort(-(scores + _LASTING_WORTH * self._lasting), kind="stable")
        best = float(closeness[lasts & self._is_said].max(initial=0))
        return best, (self._facts[place] for place in order[is_wanted[order]])

    def fill(
        self, ranked: Iterable[Fact], room: int, cost: Cost, is_shown: Callable[[Fact], bool]
    ) -> list[Fact]:
        """The best that fit, each in its newest wording and with the later ones on its subject."""
        chosen, misses = dict[Fact, None](), 0
        for fact in ranked:
            if is_shown(fact := self.newest_wording(fact)) or fact in chosen:
                continue
            group = [own for own in (*self.successors([fact]), fact) if not is_shown(own)]
            price = sum(cost(own) for own in group if own not in chosen)
            if price <= room:
                room, misses = room - price, 0
                chosen |= dict.fromkeys(group)
            elif (misses := misses + 1) == _MISSES:
                break
        return list(chosen)

    def successors(self, facts: Iterable[Fact]) -> list[Fact]:
        """What the same speaker said later on their subjects, and may have replaced them."""
        places = [self._places[fact] for fact in facts]
        found = dict.fromkeys(later for place in places for later in self._closest_later(place))
        for place in (queue := [at for at in (*places, *found) if self._can_go_stale[at]]):
            new = [later for later in self._later_on_subjects(place) if later not in found]
            found |= dict.fromkeys(new)
            queue += new
        return list(dict.fromkeys(self.newest_wording(self._facts[place]) for place in found))

    def newest_wording(self, fact: Fact) -> Fact:
        """The fact, or a later one that says the same. A memory gives way to its own sentence."""
        return self._newest.get(fact, fact)

    def _closest_later(self, place: int) -> list[int]:
        """The classifier may miss a subject. A line that shares one or tells news needs less."""
        if place in self._closest:
            return self._closest[place]
        likeness, own = self._likeness(place, slice(place)), self._facts[place].judgement.subjects
        is_telling = (self._clarity[:place] >= _LEAST_SUCCESSOR) & self._can_go_stale[place]
        is_likely = (self._subjects[:place] & np.uint64(own | NEWS)) > 0
        bar = np.where(is_likely & self._knows_language, _NEARBY, _SAME_SUBJECT)
        for at in self._sharing_words(place, _RARE_HOLDERS):
            is_news = bool(self._facts[at].judgement.subjects & NEWS)
            is_telling[at] |= is_news or self._clarity[at] >= LASTING
            # In a language that the embedder reads poorly, the words decide.
            if is_news and not self._knows_language:
                bar[at] = -np.inf
        likeness[list(self._sharing_words(place, 2))] += _OWN_WORD_LIKENESS
        close = np.flatnonzero(is_telling & (likeness >= bar))
        found = self._first_by_its_speaker(place, close[np.argsort(-likeness[close])])
        return self._closest.setdefault(place, found)

    def _sharing_words(self, place: int, most: int) -> set[int]:
        """The later facts that have one of its words, of those that at most so many facts have."""
        holders = (self._holders[term] for term in gist(self._facts[place].text).terms)
        return {at for own in holders if len(own) <= most for at in own if at < place}

    def _later_on_subjects(self, place: int) -> list[int]:
        if place in self._later:
            return self._later[place]
        subjects, found = self._facts[place].judgement.subjects & ~NEWS, []
        is_telling = self._may_follow[:place]
        for bit in (1 << n for n in range(subjects.bit_length()) if subjects >> n & 1):
            same = (self._subjects[:place] & np.uint64(bit)) > 0
            found += self._first_by_its_speaker(place, np.flatnonzero(same & is_telling))
        return self._later.setdefault(place, found)

    def _first_by_its_speaker(self, place: int, others: Iterable[Any]) -> list[int]:
        own = (int(at) for at in others if _is_same_speaker(self._facts[place], self._facts[at]))
        return list(islice((at for at in own if self._facts[at] not in self._newest), _SUCCESSORS))

    def _find_newest(self) -> dict[Fact, Fact]:
        """Only for the facts that give way."""
        origins, first = self._find_origins(), dict[Any, Fact]()
        newest = {}
        facts = [own for own in self._facts if own not in origins]
        stated = {own.names[1] for own in facts if _is_statement(own)}
        # A passing mention never takes a statement's place, and gives way to one in its words.
        for fact in sorted(facts, key=_is_statement, reverse=True):
            key = fact.speaker, gist(fact.text), fact.names[1] in stated
            if (kept := first.setdefault(key, fact)) is not fact:
                newest[fact] = kept
        return newest | {memory: newest.get(said, said) for memory, said in origins.items()}

    def _likeness(self, place: int, others: slice | list[int]) -> Vectors:
        unrelated = self._scale.unrelated if self._scale else 0
        return (self._vectors[others] @ self._vectors[place] - unrelated) / (1 - unrelated)  # type: ignore[no-any-return]

    def _find_origins(self) -> dict[Fact, Fact]:
        """For a memory that was made from a sentence, that sentence."""
        said: dict[tuple[str, int], list[int]] = {}
        for place, fact in enumerate(self._facts):
            if isinstance(fact.source, Sentence):
                said.setdefault((fact.source.session_id, entry_id(fact.key)), []).append(place)
        origins = {}
        for place, fact in enumerate(self._facts):
            # An edit may have given it more than its sentence says.
            if (
                isinstance(memory := fact.source, Memory)
                and memory.extracted
                and memory.revision == 1
            ):
                sources = [
                    at for s in memory.sources for at in said.get((s.session_id, s.entry_id), ())
                ]
                terms = gist(fact.text).terms
                shared = [len(terms & gist(self._facts[at].text).terms) for at in sources]
                # The words decide where the embedder knows no meaning.
                likeness = np.maximum(
                    self._likeness(place, sources), np.array(shared) / len(terms) / 2
                )
                if sources and likeness.max() >= _SAME_SUBJECT / 2:
                    origins[fact] = self._facts[sources[likeness.argmax()]]
        return origins


def _clutter(text: str) -> float:
    return _PER_CHAR * max(len(text) - _USUAL_CHARS, 0) + _PER_QUESTION * asks(text)


def _bar_to_follow(fact: Fact) -> float:
    if fact.judgement.kind == api.PROFILE_LINE_KIND_INSTRUCTION:
        return _LEAST_REVERSAL
    return _LEAST_SUCCESSOR if fact.judgement.subjects & NEWS else LASTING


def _start(fact: Fact) -> int:
    return fact.source.span[0] if isinstance(fact.source, Sentence) else 0


def _is_statement(fact: Fact) -> bool:
    """A memory was written to be remembered, so it needs no bar."""
    return isinstance(fact.source, Memory) or fact.judgement.lasting >= LASTING


def _is_same_speaker(first: Fact, second: Fact) -> bool:
    return first.speaker == second.speaker or not (first.speaker and second.speaker)
