"""Ranks entries: shortlists the best with their neighbours, and adds the conversation's signals."""

import numpy as np

from recalld_server.search.query import HYBRID, Query
from recalld_server.search.ranking.ranker import Fusion, Ranker
from recalld_server.search.ranking.shortlist import Scan, Scores, Shortlist, best_places
from recalld_server.search.ranking.signals import REACH, SIGNALS, Evidence
from recalld_server.search.ranking.times import TOLD_WITHIN, in_periods, named_periods

_MIN_SEEDS = 150


class ConversationRanker(Ranker):
    reach = REACH

    def seeds(self, query: Query) -> int:
        return max(2 * query.wanted, _MIN_SEEDS) if query.mode == HYBRID else super().seeds(query)

    def hybrid(self, scan: Scan, fusion: Fusion) -> tuple[Shortlist, dict[str, Scores]]:
        query = scan.query
        fused, eligible, times = fusion.scanned(scan), scan.eligible(), scan.column("time")
        periods = named_periods(query, times.min(), times.max())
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
