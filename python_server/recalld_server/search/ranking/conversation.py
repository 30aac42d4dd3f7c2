"""Ranks entries: shortlists the best with their neighbours, and adds the conversation's signals."""

from datetime import UTC, datetime

import numpy as np

from recalld_server.search.query import HYBRID, Query
from recalld_server.search.ranking.ranker import Fusion, Ranker
from recalld_server.search.ranking.shortlist import Scan, Scores, Shortlist, best_places
from recalld_server.search.ranking.signals import (
    DAY,
    REACH,
    SIGNALS,
    TOLD_WITHIN,
    Evidence,
    in_periods,
)
from recalld_server.search.text.periods import Period, find_periods

_MIN_SEEDS = 150
_MAX_YEARS = 12


class ConversationRanker(Ranker):
    reach = REACH

    def seeds(self, query: Query) -> int:
        return max(2 * query.wanted, _MIN_SEEDS) if query.mode == HYBRID else super().seeds(query)

    def periods(self, query: Query, first_time: float, last_time: float) -> list[Period]:
        first, last = (1970 + int(time // (365.2425 * DAY)) for time in (first_time, last_time))
        years = range(max(first, last - _MAX_YEARS, 1), min(last, 9998) + 1)
        return find_periods(query.text, datetime.now(UTC), years)

    def hybrid(self, scan: Scan, fusion: Fusion) -> tuple[Shortlist, dict[str, Scores]]:
        query = scan.query
        fused, eligible, times = fusion.scanned(scan), scan.eligible(), scan.column("time")
        periods = self.periods(query, times.min(), times.max())
        seeds = best_places(fused, eligible, self.seeds(query))
        if periods:
            then = eligible & in_periods(times, periods, grace=TOLD_WITHIN)
            seeds = np.union1d(seeds, best_places(fused, then, self.seeds(query) // 3))
        shortlist = scan.shortlist(scan.with_neighbours(seeds, self.reach))
        parts = fusion.parts(shortlist)
        if not len(shortlist.rows):
            return shortlist, parts

        order = shortlist.rows["slot"].argsort(kind="stable")
        rows, terms = shortlist.rows.take(order), query.terms.ids
        evidence = Evidence(
            query.text,
            rows,
            (parts["meaning"] + parts["keywords"])[order].clip(0),
            np.isin(rows["speaker"], terms) | np.isin(rows["speaker_last"], terms),
            periods,
        )
        for signal in SIGNALS:
            parts[signal.__name__] = np.empty(len(order))
            parts[signal.__name__][order] = evidence.signal(signal)
        return shortlist, parts
