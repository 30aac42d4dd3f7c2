"""Linear models from a sentence's wording and vector to its judgement."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import numpy.typing as npt

from recalld_server.profile.forms import is_for_its_turn, is_news, is_plain_wish, least_lasting
from recalld_server.profile.labelled import KINDS, NEWS, PASSING, SUBJECTS, Example
from recalld_server.profile.model import Judgement
from recalld_server.profile.wording import Wording, may_be_wish, personal_clauses, wording
from recalld_server.providers.embedders.base import Vectors

_LASTING_KINDS = [kind for kind in KINDS.values() if kind != PASSING]
# Against the words, which together have a length of 1.
_CUE_WORTH, _VECTOR_WORTH = 0.35, 0.7
# The penalty on weights, and the steps of a fit.
_LASTING_FIT, _TOPIC_FIT = (0.5, 60), (0.3, 25)
# A score is about 1 for yes and -1 for no. These turn it into the log of the odds.
_SLOPE, _SHIFT = 3.5, 0.15
# A missed subject may leave an outdated line alone. A wrong one only adds a line.
_LEAST_SUBJECT = -0.6
# A sentence that no kind fits better than this is a plain fact.
_LEAST_KIND = -0.2
_FACT, _WISH = (_LASTING_KINDS.index(KINDS[own]) for own in ("fact", "instruction"))
# Beyond so many cues, each counts less, or a long sentence would add up to anything.
_USUAL_CUES = 15
# Each clause is another chance of a mistake, so a clause's score is less by this for each.
_PER_CLAUSE = 0.1
# A sentence that is meant for its own turn scores less by this.
_TURN_COST = 0.7

_Array = npt.NDArray[Any]


class _Rows:
    """A matrix with a row for each text: its wording, which is sparse, and then its vector."""

    def __init__(
        self, wordings: Sequence[Wording], vectors: Vectors, known: _Array | None = None
    ) -> None:
        """`known` has the features that get a column, in order. By default, all do."""
        features = np.fromiter(chain.from_iterable(chain.from_iterable(wordings)), np.uint32)
        self.known = np.unique(features) if known is None else known
        sizes = np.array([(len(own.words), len(own.cues)) for own in wordings])
        cue_worths = _CUE_WORTH * np.minimum(1, _USUAL_CUES / sizes[:, 1]) ** 0.5
        worths = np.stack([sizes[:, 0] ** -0.5, cue_worths], axis=1)
        self._columns = np.minimum(np.searchsorted(self.known, features), len(self.known) - 1)
        is_known = self.known[self._columns] == features
        self._values = (worths.ravel().repeat(sizes.ravel()) * is_known).astype(np.float32)
        self._counts = sizes.sum(axis=1)
        self._starts = self._counts.cumsum() - self._counts
        self._vectors = (vectors * _VECTOR_WORTH).astype(np.float32)
        self.width = len(self.known) + vectors.shape[1]

    def times(self, weights: _Array) -> _Array:
        """A score for each text."""
        sparse = weights.take(self._columns) * self._values
        dense = self._vectors @ weights[len(self.known) :]
        return np.asarray(np.add.reduceat(sparse, self._starts) + dense)

    def gradient(self, errors: _Array) -> _Array:
        terms = errors.repeat(self._counts) * self._values
        sparse = np.bincount(self._columns, terms, len(self.known))
        return np.concatenate([sparse, errors @ self._vectors], dtype=np.float32)


@dataclass(frozen=True)
class Weights:
    features: _Array
    # The mean of the examples' vectors. It is empty if they had none.
    centre: Vectors
    # For `lasting`, from the wording alone.
    screen: Vectors
    # A row for `lasting`, for each kind and for each subject.
    full: Vectors

    def guess(self, texts: Sequence[str]) -> _Array:
        """How lasting each is by its wording alone."""
        scores = np.maximum(self._screened(texts), self._best_clauses(texts))
        return _lasting(scores, texts, list(map(wording, texts)))

    def judge(self, texts: Sequence[str], vectors: Vectors) -> list[Judgement]:
        vectors = vectors[:, : len(self.centre)] - self.centre
        wordings = list(map(wording, texts))
        rows = _Rows(wordings, vectors, self.features)
        scores = np.array([rows.times(own) for own in self.full])
        kinds, subjects = np.split(scores[1:], [len(_LASTING_KINDS)])
        kinds[_FACT] = np.maximum(kinds[_FACT], _LEAST_KIND)
        kinds[_WISH, ~np.array(list(map(may_be_wish, texts, wordings)))] = -np.inf
        kinds[_WISH, np.array(list(map(is_for_its_turn, texts, wordings)))] = -np.inf
        kinds[_WISH, np.array(list(map(is_plain_wish, texts, wordings)))] = np.inf
        bits = (1 << np.arange(len(SUBJECTS))) @ (subjects >= _LEAST_SUBJECT)
        bits |= NEWS * np.array(list(map(is_news, texts, wordings)))
        lasting = _lasting(np.maximum(scores[0], self._best_clauses(texts)), texts, wordings)
        judged = zip(lasting, kinds.argmax(axis=0), bits, strict=True)
        return [Judgement(float(p), _LASTING_KINDS[kind], int(own)) for p, kind, own in judged]

    def _screened(self, texts: Sequence[str]) -> _Array:
        no_vectors = np.empty((len(texts), 0), np.float32)
        return _Rows(list(map(wording, texts)), no_vectors, self.features).times(self.screen)

    def _best_clauses(self, texts: Sequence[str]) -> _Array:
        """A fact may be one clause of a request."""
        best = np.full(len(texts), -np.inf)
        if found := [(at, own) for at, text in enumerate(texts) for own in personal_clauses(text)]:
            places, clauses = zip(*found, strict=True)
            np.maximum.at(best, list(places), self._screened(clauses))
            best -= _PER_CLAUSE * np.bincount(places, minlength=len(texts))
        return best

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez(file, **vars(self))
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Weights":
        return cls(**np.load(io.BytesIO(data)))


def _lasting(scores: _Array, texts: Sequence[str], wordings: Sequence[Wording]) -> _Array:
    scores = scores - _TURN_COST * np.array(list(map(is_for_its_turn, texts, wordings)))
    return np.asarray(np.maximum(_chance(scores), list(map(least_lasting, texts, wordings))))


def fit(examples: Sequence[Example], vectors: Vectors) -> Weights:
    """An example without a vector has a row of zeros. `vectors` may have no columns.

    Kinds and subjects are learnt from the lasting examples.
    """
    has_vector = vectors.any(axis=1, keepdims=True)
    centre = (vectors.sum(axis=0) / max(has_vector.sum(), 1)).astype(np.float32)
    vectors = (vectors - centre) * has_vector
    wordings = [wording(each.text) for each in examples]
    kinds = np.array([each.kind for each in examples])
    subjects = np.array([each.subjects for each in examples])
    lasts = kinds != PASSING
    rows = _Rows(wordings, vectors[:, :0])
    screen = lasting = _solve(rows, lasts, *_LASTING_FIT)
    if vectors.size:
        lasting = _solve(_Rows(wordings, vectors, rows.known), lasts, *_LASTING_FIT)
    rows = _Rows([wordings[at] for at in np.flatnonzero(lasts)], vectors[lasts], rows.known)
    topics = [kinds == kind for kind in _LASTING_KINDS]
    topics += [subjects >> at & 1 > 0 for at in range(len(SUBJECTS))]
    full = [lasting, *(_solve(rows, own[lasts], *_TOPIC_FIT) for own in topics)]
    return Weights(rows.known, centre, screen, np.array(full))


def _solve(rows: _Rows, targets: _Array, penalty: float, steps: int) -> Vectors:
    """A support vector machine with a squared hinge, by conjugate gradients.

    They work on the sparse rows, where a direct solution would take seconds.
    """
    signs = np.where(targets, 1, -1).astype(np.float32)
    weights: _Array = np.zeros(rows.width, np.float32)
    scores: _Array = np.zeros_like(signs)
    direction, earlier = weights, None
    for _ in range(steps):
        slope = rows.gradient((scores - signs) * (scores * signs < 1)) + penalty * weights
        kept = 0 if earlier is None else max(0, slope @ (slope - earlier) / (earlier @ earlier))
        direction, earlier = kept * direction - slope, slope
        change, length = rows.times(direction), 0.0
        along, size = penalty * (weights @ direction), penalty * (direction @ direction)
        for _ in range(3):  # Newton's method finds the length of the step.
            moved = scores + length * change
            counted = change * (moved * signs < 1)
            length -= ((moved - signs) @ counted + along + length * size) / (
                counted @ counted + size
            )
        weights, scores = weights + length * direction, scores + length * change
    return weights


def _chance(scores: _Array) -> _Array:
    return np.asarray((1 + np.tanh((_SLOPE * scores + _SHIFT) / 2)) / 2)
