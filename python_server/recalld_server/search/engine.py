"""Runs a search: picks the source, ranks, and gets the hits' rows.

A warm search ranks from the cache while PostgreSQL says where the scopes stand. If they have moved
on, it catches up and ranks again.
"""

import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import lru_cache

from recalld_server.db.connection import Row
from recalld_server.db.pages import PAGE_ROWS, is_cut, within_page
from recalld_server.db.pool import Database
from recalld_server.db.values import array
from recalld_server.providers.embedders.service import Embeddings
from recalld_server.search.corpus import Corpus, Head, Selection
from recalld_server.search.index.cache import IndexCache
from recalld_server.search.index.scope_index import Snapshot, TooLargeError
from recalld_server.search.query import KEYWORD, MATCH, Query
from recalld_server.search.ranking.ranker import Ranked
from recalld_server.search.sources.first_scan import is_worth_scanning, scan
from recalld_server.search.sources.postgres import PostgresSource
from recalld_server.search.text.analysis import fold_case

_ATTEMPTS = 5
_MAX_REMEMBERED_SELECTIONS = 20_000


@dataclass(slots=True)
class Batch:
    # Each hit, with its body and then the corpus's `hit_columns`.
    hits: list[tuple[Ranked, Row]]
    total: int
    degraded: bool


@dataclass(slots=True)
class _Ranking:
    hits: list[Ranked]
    total: int
    # What the ranking was made from, if that was the cache.
    snapshots: dict[str, Snapshot] | None = None

    def is_current(self, heads: list[Head]) -> bool:
        snapshots = self.snapshots
        return (
            snapshots is not None
            and len(heads) == len(snapshots)
            and all(head.id in snapshots and snapshots[head.id].covers(head) for head in heads)
        )


@dataclass(slots=True)
class _Page:
    hits: list[tuple[Ranked, Row]]
    # How many ranked hits it accounts for. More than it holds, if some have just been deleted.
    consumed: int


@lru_cache(maxsize=256)
def _fetch_sql(corpus: Corpus, qualifies: str) -> str:
    # A parameter in a subselect is hidden from the planner, which then has no reason to plan each
    # call afresh. Planning takes longer than running this.
    # An erased and refilled scope has the same keys for other rows.
    hits = f"""
        SELECT t.*, w.place
        FROM unnest((SELECT %(hit_scopes)s::text[]), (SELECT %(hit_keys)s::bigint[]))
        WITH ORDINALITY w (scope_id, key, place), LATERAL (
            SELECT t.body, {corpus.hit_columns} FROM {corpus.table} t
            WHERE t.scope_id = w.scope_id AND t.key = w.key AND {qualifies} OFFSET 0
        ) t WHERE w.scope_id = ANY(ARRAY(
            SELECT id FROM scopes
            WHERE org_id = %(org)s AND id = ANY((SELECT %(hit_scopes)s::text[])::text[])
            AND generation = ANY((SELECT %(generations)s::uuid[])::uuid[])
        ))
    """
    return within_page(hits, "place")


def _rank_snapshots(corpus: Corpus, snapshots: dict[str, Snapshot], query: Query) -> _Ranking:
    views = [view for snapshot in snapshots.values() for view in snapshot.views]
    hits, total = corpus.ranker.rank(views, query)
    return _Ranking(hits[query.offset :], total, snapshots)


class SearchEngine:
    def __init__(self, db: Database, embeddings: Embeddings, cache: IndexCache) -> None:
        self._db = db
        self._embeddings = embeddings
        self._cache = cache
        # Only a guess at what a selection will find.
        self._last_heads: dict[tuple[str, ...], list[Head]] = {}

    async def search(self, selection: Selection, query: Query) -> AsyncIterator[Batch]:
        """The hits in batches of bounded size, and at least one batch."""
        now = time.time()
        for _ in range(_ATTEMPTS):
            heads, ranking, query = await self._current_ranking(selection, query, now)
            kept = await self._kept_page(heads, ranking)
            page = kept or await self._fetch(selection, heads, ranking.hits, now)
            if len(page.hits) == page.consumed:
                break
        # A slow reader must not keep an evicted index in memory.
        remaining, ranking.snapshots = ranking.hits, None
        while True:
            yield Batch(page.hits, ranking.total, query.degraded)
            if not (remaining := remaining[page.consumed :]):
                return
            # Never from the cache: a slow reader must not get what has been erased meanwhile.
            page = await self._fetch(selection, heads, remaining, now)

    async def _current_ranking(
        self, selection: Selection, query: Query, now: float
    ) -> tuple[list[Head], _Ranking, Query]:
        """A ranking that includes every write that was acknowledged before the call."""
        identity = (selection.org, selection.heads_sql, *selection.heads_params.values())
        guess, ranking = self._last_heads.get(identity), None

        def rank_ahead() -> None:
            nonlocal ranking
            if guess and self._uses_cache(guess, query):
                held = {h.id: self._cache.snapshot_at_hand(selection, h.id, now) for h in guess}
                if len(snapshots := {scope: s for scope, s in held.items() if s}) == len(held):
                    ranking = _rank_snapshots(selection.corpus, snapshots, query)

        rows = await self._db.rows(selection.heads_sql, selection.params(now), rank_ahead)
        heads = selection.parse_heads(rows)
        if len(self._last_heads) >= _MAX_REMEMBERED_SELECTIONS:
            self._last_heads.clear()
        self._last_heads[identity] = heads
        if rows and rows[0][0] != self._embeddings.epoch and query.vector is not None:
            query, ranking = query.for_another_embedder(), None
        if ranking is None or not ranking.is_current(heads):
            ranking = await self._rank(selection, heads, query, now)
        return heads, ranking, query

    def _uses_cache(self, heads: list[Head], query: Query) -> bool:
        return query.mode != MATCH and self._cache.can_hold(heads)

    async def _rank(
        self, selection: Selection, heads: list[Head], query: Query, now: float
    ) -> _Ranking:
        if not any(head.size for head in heads):
            return _Ranking([], 0)
        if query.mode == MATCH:
            return await self._list(selection, heads, query, now)
        if self._uses_cache(heads, query):
            cold = self._cache.cold(selection.org, heads)
            if cold and is_worth_scanning(cold, heads, query):
                async with self._cache.loading_afterwards(selection, cold) as still_cold:
                    if still_cold:
                        return await self._scan(selection, heads, query, now)
            try:
                snapshots = {h.id: await self._cache.snapshot(selection, h, now) for h in heads}
            except TooLargeError:
                pass
            else:
                return _rank_snapshots(selection.corpus, snapshots, query)
        source = PostgresSource(self._db, self._embeddings, selection, heads, query, now)
        found = await source.candidates()
        hits, _ = selection.corpus.ranker.rank(found.views, query, found.population)
        total = found.matches if query.mode == KEYWORD else found.population.size
        return _Ranking(hits[query.offset :], total)

    async def _scan(
        self, selection: Selection, heads: list[Head], query: Query, now: float
    ) -> _Ranking:
        epoch = self._embeddings.epoch
        views, query = await scan(self._db, selection, heads, query, now=now, epoch=epoch)
        hits, total = selection.corpus.ranker.rank(views, query)
        return _Ranking(hits[query.offset :], total)

    async def _list(
        self, selection: Selection, heads: list[Head], query: Query, now: float
    ) -> _Ranking:
        """Substring matches, or for a blank query everything, in the corpus's own order."""
        corpus = selection.corpus
        rows = await self._db.rows(
            f"""
            SELECT t.scope_id, t.key, {corpus.listing_score}::float8, count(*) OVER ()
            FROM {corpus.table} t
            WHERE {selection.qualifies} AND t.scope_id = ANY(%(scopes)s::text[])
            AND NOT EXISTS (SELECT FROM unnest(%(words)s::text[]) w WHERE strpos(t.folded, w) = 0)
            ORDER BY {corpus.listing_order}, t.key DESC, t.scope_id LIMIT %(wanted)s
            """,
            {
                **selection.params(now),
                "scopes": array(head.id for head in heads),
                "words": list(set(fold_case(query.text).split())),
                "wanted": query.wanted,
            },
        )
        hits = [
            Ranked(scope, key, score, None, {"importance": score} if query.explain else {})
            for scope, key, score, _ in rows[query.offset :]
        ]
        return _Ranking(hits, rows[0][3] if rows else 0)

    async def _kept_page(self, heads: list[Head], ranking: _Ranking) -> _Page | None:
        """The first page, if the cache holds all of its rows."""
        ranked = ranking.hits[:PAGE_ROWS]
        if not (ranking.snapshots and all(hit.kept for hit in ranked)):
            return None
        accessed = {}
        for head in heads:
            snapshot = ranking.snapshots[head.id]
            if snapshot.filtered_ahead or not snapshot.covers(head):
                return None
            accessed[head.id] = await snapshot.accesses.as_of(head)
        hits = [(h, (*h.kept, accessed[h.scope].get(h.key))) for h in ranked if h.kept]
        return _Page(hits, len(ranked))

    async def _fetch(
        self, selection: Selection, heads: list[Head], ranked: list[Ranked], now: float
    ) -> _Page:
        if not (ranked := ranked[:PAGE_ROWS]):
            return _Page([], 0)
        params = selection.params(now)
        params["generations"] = array([head.generation.partition("@")[0] for head in heads])
        params["hit_scopes"] = array([hit.scope for hit in ranked])
        params["hit_keys"] = array([hit.key for hit in ranked])
        rows = await self._db.rows(_fetch_sql(selection.corpus, selection.qualifies), params)
        return _Page(
            [(ranked[row[-2] - 1], row[:-2]) for row in rows],
            rows[-1][-2] if is_cut(rows) else len(ranked),
        )
