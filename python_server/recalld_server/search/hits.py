"""The fields that memory hits and entry hits share."""

from recalld.v1.context_pb2 import EntryHit
from recalld.v1.memory_store_pb2 import MemoryHit
from recalld_server.search.ranking.ranker import Ranked


def fill_scores(hit: MemoryHit | EntryHit, ranked: Ranked) -> None:
    hit.score = ranked.score
    if ranked.relevance is not None:
        hit.relevance = ranked.relevance
    for name, value in ranked.parts.items():
        hit.score_parts.add(name=name, value=value)
