"""Ranks messages. What is said around a message, by whom and when all count as well."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from recalld_server.search.periods import Period, find_periods
from recalld_server.search.query import HYBRID, Query
from recalld_server.search.ranking import Fusion, Ranker
from recalld_server.search.segment import Mask, Table
from recalld_server.search.shortlist import Scan, Scores, Shortlist, View, best_places

_SUMMARY_BIT = 1 << 31
_DAY = 86_400
_MAX_YEARS = 12


@dataclass(slots=True)
class Evidence:
    """The shortlist in the order of the log."""

    rows: Table
    # Meaning and keywords, fused.
    own: Scores
    named: Mask
    periods: list[Period]

    def beside(self, values: Table, step: int) -> Table:
        """For each message, the value of the one `step` after it, or 0 if that is not here."""
        slots = self.rows["slot"]
        places = np.minimum(slots.searchsorted(slots + step), len(slots) - 1)
        return values[places] * ((slots[places] == slots + step) & (slots & _SUMMARY_BIT == 0))  # type: ignore[no-any-return]


def neighbours(evidence: Evidence) -> Scores:
    own = evidence.own.clip(0)
    return 0.25 * evidence.beside(own, -1) + 0.25 * evidence.beside(own, 1)


def speaker(evidence: Evidence) -> Scores:
    return 2.0 * evidence.named


SIGNALS: dict[str, Callable[[Evidence], Scores]] = {"neighbours": neighbours, "speaker": speaker}


def in_periods(times: Table, periods: Sequence[Period], *, grace: float = 0) -> Mask:
    inside = np.zeros(len(times), bool)
    for period in periods:
        inside |= (times >= period.start) & (times < period.end + grace)
    return inside


class ConversationRanker(Ranker):
    reach = 2

    def __init__(self, signals: dict[str, Callable[[Evidence], Scores]] = SIGNALS) -> None:
        self._signals = signals

    def seeds(self, query: Query) -> int:
        return max(2 * query.wanted, 150) if query.mode == HYBRID else super().seeds(query)

    def periods(self, query: Query, first_time: float, last_time: float) -> list[Period]:
        first, last = (1970 + int(time // (365.2425 * _DAY)) for time in (first_time, last_time))
        years = range(max(first, last - _MAX_YEARS, 1), min(last, 9998) + 1)
        return find_periods(query.text, datetime.now(UTC), years)

    def term_weights(self, query: Query, views: Sequence[View]) -> Scores:
        """A speaker's name in a message is mostly a greeting, from someone else."""
        weights = super().term_weights(query, views)
        if query.mode == HYBRID:
            for place, term in enumerate(query.terms.ids):
                if any(term in view.segment.speakers for view in views):
                    weights[place] *= 0.1
        return weights

    def hybrid(self, scan: Scan, fusion: Fusion) -> tuple[Shortlist, dict[str, Scores]]:
        fused, eligible, times = fusion.scanned(scan), scan.eligible(), scan.column("time")
        periods = self.periods(scan.query, times.min(), times.max())
        seeds = best_places(fused, eligible, self.seeds(scan.query))
        if periods:
            then = eligible & in_periods(times, periods)
            seeds = np.union1d(seeds, best_places(fused, then, self.seeds(scan.query) // 3))
        shortlist = scan.shortlist(scan.with_neighbours(seeds, self.reach))
        parts = fusion.parts(shortlist)
        if not len(shortlist.rows):
            return shortlist, parts

        order = shortlist.rows["slot"].argsort(kind="stable")
        rows, terms = shortlist.rows.take(order), scan.query.terms.ids
        evidence = Evidence(
            rows,
            (parts["meaning"] + parts["keywords"])[order],
            np.isin(rows["speaker"], terms) | np.isin(rows["speaker_last"], terms),
            periods,
        )
        for name, signal in self._signals.items():
            parts[name] = np.empty(len(order))
            parts[name][order] = signal(evidence)
        return shortlist, parts
