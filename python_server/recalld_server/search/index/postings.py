"""An inverted index in four flat arrays."""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

Ints = npt.NDArray[np.int64]
Rows = npt.NDArray[np.int32]
Counts = npt.NDArray[np.uint8]


@dataclass(frozen=True, slots=True)
class Postings:
    vocabulary: Ints
    # The postings of vocabulary[i] are those from starts[i] up to starts[i + 1].
    starts: Ints
    rows: Rows
    counts: Counts

    @classmethod
    def of_counts(cls, terms: Ints, rows: Rows, counts: Counts) -> "Postings":
        order = terms.argsort()
        terms = terms[order]
        starts = _run_starts(terms[1:] != terms[:-1], len(terms))
        return cls(terms[starts[:-1]], starts, rows[order], counts[order])

    @classmethod
    def of_occurrences(cls, terms: Ints, rows: Rows) -> "Postings":
        """From one item for each time a term is in a row, with a row's repeats together."""
        starts = _run_starts((terms[1:] != terms[:-1]) | (rows[1:] != rows[:-1]), len(terms))
        firsts = starts[:-1]
        return cls.of_counts(terms[firsts], rows[firsts], (starts[1:] - firsts).astype(np.uint8))

    @property
    def terms(self) -> Ints:
        """The term of each posting."""
        return self.vocabulary.repeat(self.starts[1:] - self.starts[:-1])

    @property
    def nbytes(self) -> int:
        return self.vocabulary.nbytes + self.starts.nbytes + self.rows.nbytes + self.counts.nbytes

    def find(self, terms: Ints) -> tuple[Ints, Ints, Counts]:
        """Each posting of `terms`: which of them it is for, its row and its count."""
        begins = self.starts[self.vocabulary.searchsorted(terms)]
        ends = self.starts[self.vocabulary.searchsorted(terms, "right")]
        bounds = zip(begins.tolist(), ends.tolist(), strict=True)
        spans = [slice(begin, end) for begin, end in bounds if begin < end] or [slice(0)]
        return (
            np.arange(len(terms)).repeat(ends - begins),
            np.concatenate([self.rows[span] for span in spans], dtype=np.int64),
            np.concatenate([self.counts[span] for span in spans]),
        )


def _run_starts(differs: npt.NDArray[np.bool_], length: int) -> Ints:
    """Where each run of equal items starts, and then the length."""
    if length == 0:
        return np.zeros(1, np.int64)
    return np.concatenate(([0], differs.nonzero()[0] + 1, [length]))
