"""Fits the weights of the conversation signals: `python -m benchmarks.fit LOCOMO --beam …`.

A server gives each question's best hits with their scores' parts. The weights that put the evidence
highest among those are printed, to be copied to `search/ranking/weights.py`.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import numpy.typing as npt

import recalld
from benchmarks import datasets, harness
from recalld_server.search.ranking import weights
from recalld_server.search.ranking.conversation import lift_best_match

Array = npt.NDArray[np.float64]

GROUPS = {
    "EVERY_CONVERSATION": weights.EVERY_CONVERSATION,
    "BETWEEN_PEOPLE": weights.BETWEEN_PEOPLE,
    "WITH_ASSISTANT": weights.WITH_ASSISTANT,
}
CURRENT = {name: weight for group in GROUPS.values() for name, weight in group.items()}
NAMES = list(CURRENT)
HITS = 100
_BASE = ("meaning", "keywords", *weights.UNFITTED)
_FOLDS = 5
_STEPS = 200
_LEARNING_RATE = 0.1
_WEIGHT_DECAY = 3e-4
# The first few hits count too, or nothing would hold a clear best match in first place.
_SHARES_OF_CUTOFFS = {1.0: 0.75, 0.25: 0.25}


@dataclass(frozen=True)
class Sample:
    """One question's hits."""

    dataset: str
    fold: int
    limit: int
    evidence_count: int
    is_evidence: npt.NDArray[np.bool_]
    # What meaning, keywords and the unfitted signals give each hit.
    base: Array
    # A column for each of NAMES.
    signals: Array
    with_assistant: bool

    def recall(self, fitted: Array) -> float:
        scores = self.base + self.signals @ fitted
        if self.with_assistant:
            scores += lift_best_match(self.base, scores)
        best = np.argsort(-scores, kind="stable")[: self.limit]
        return float(self.is_evidence[best].sum()) / self.evidence_count


def collect(client: recalld.Client, dataset: datasets.Dataset) -> list[Sample]:
    samples = []
    for number, chat in enumerate(dataset.conversations):
        for question in chat.questions:
            hits = client.search(question.text, user_id=chat.user, limit=HITS, explain=True)
            parts = np.array([[hit.score_parts.get(name, 0) for name in NAMES] for hit in hits])
            samples.append(
                Sample(
                    dataset.name,
                    number % _FOLDS,
                    dataset.limit,
                    len(question.evidence),
                    np.array([chat.place_of(hit.entry) in question.evidence for hit in hits]),
                    np.array([sum(hit.score_parts[name] for name in _BASE) for hit in hits]),
                    parts / list(CURRENT.values()),
                    "best_match" in hits[0].score_parts,
                )
            )
    return samples


def fit(samples: Sequence[Sample]) -> Array:
    """Raises a smooth form of recall by Adam, from weights of 0.

    A piece of evidence has a soft rank: the sum, over the other hits, of a sigmoid of their lead.
    A set counts by the square root of its number of questions.
    """
    base, signals = np.full((len(samples), HITS), -1e3), np.zeros((len(samples), HITS, len(NAMES)))
    is_evidence = np.zeros(base.shape, bool)
    for row, sample in enumerate(samples):
        own = np.s_[row, : len(sample.base)]
        base[own], signals[own], is_evidence[own] = sample.base, sample.signals, sample.is_evidence
    rows, columns = is_evidence.nonzero()
    sizes = Counter(sample.dataset for sample in samples)
    worth = np.array([sizes[s.dataset] ** -0.5 / s.evidence_count for s in samples])[rows]
    # A question's other evidence takes some of the places.
    room = np.array([max(s.limit - (s.evidence_count - 1) / 2, s.limit / 2) for s in samples])[rows]
    # The fourth power keeps the decay from either erasing or ignoring a signal that few hits have.
    scale = (signals**4).mean(axis=(0, 1)) ** 0.25 + 0.01
    signals /= scale

    fitted, mean, square = np.zeros((3, len(NAMES)))
    for step in range(_STEPS):
        scores = base + signals @ fitted
        leads = scores[rows] - scores[rows, columns, None]
        ahead = (1 + np.tanh(leads / 2)) / 2 * ~is_evidence[rows]
        ranks = ahead.sum(axis=1) + 0.5
        slope = np.zeros(len(ranks))
        for cutoff, share in _SHARES_OF_CUTOFFS.items():
            found = 1 / (1 + (ranks / (cutoff * room)) ** 1.5)
            slope += share * found * (1 - found) / ranks
        pulls = ahead * (1 - ahead) * (slope * worth / worth.sum())[:, None]
        by_hit = np.zeros(base.shape)
        np.add.at(by_hit, rows, pulls)
        by_hit[rows, columns] -= pulls.sum(axis=1)
        gradient = np.tensordot(by_hit, signals, 2) + _WEIGHT_DECAY * fitted
        mean, square = 0.8 * mean + 0.2 * gradient, 0.95 * square + 0.05 * gradient**2
        fitted = fitted - _LEARNING_RATE * (1 - step / _STEPS) * mean / (np.sqrt(square) + 1e-12)
    return np.asarray(fitted / scale)


def _by_dataset(samples: Sequence[Sample], by_fold: Sequence[Array]) -> list[str]:
    return [
        f"{fmean(s.recall(by_fold[s.fold]) for s in samples if s.dataset == name):.3f}"
        for name in dict.fromkeys(sample.dataset for sample in samples)
    ]


def report(samples: Sequence[Sample]) -> None:
    fitted = dict(zip(NAMES, fit(samples).tolist(), strict=True))
    for title, group in GROUPS.items():
        print(f"{title} = { {name: round(fitted[name], 2) for name in group} }")
    # Each conversation is scored with weights that were fitted without it.
    held_out = [fit([s for s in samples if s.fold != fold]) for fold in range(_FOLDS)]
    rows = [
        ["committed", *_by_dataset(samples, [np.array(list(CURRENT.values()))] * _FOLDS)],
        ["fitted on other conversations", *_by_dataset(samples, held_out)],
    ]
    for name in NAMES:
        without = [each * (np.array(NAMES) != name) for each in held_out]
        rows.append([f"the same, without `{name}`", *_by_dataset(samples, without)])
    harness.print_table(["Weights", *dict.fromkeys(sample.dataset for sample in samples)], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    datasets.add_arguments(parser)
    arguments = parser.parse_args()
    sets = datasets.load(arguments)
    with (
        harness.database(arguments.data_dir) as url,
        harness.server(url) as server,
        recalld.Client(server.address, timeout=3600) as client,
    ):
        datasets.store(client, sets)
        samples = [sample for dataset in sets for sample in collect(client, dataset)]
    report(samples)


if __name__ == "__main__":
    main()
