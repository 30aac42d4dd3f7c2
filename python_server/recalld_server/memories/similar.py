"""The active memories that are on the same subject as a new one."""

from dataclasses import dataclass
from datetime import UTC, datetime

from recalld.v1.memory_pb2 import Scope
from recalld.v1.memory_store_pb2 import MemoryHit
from recalld_server.memories.apps import shown_in
from recalld_server.memories.drafts import Draft
from recalld_server.memories.reach import Reach
from recalld_server.memories.recall import select_memories
from recalld_server.memories.rows import fill_memory
from recalld_server.providers.embedders.base import EmbedderError, Vectors
from recalld_server.providers.embedders.calibration import Calibration
from recalld_server.providers.embedders.service import Embeddings, embedder_unavailable
from recalld_server.search.engine import SearchEngine
from recalld_server.search.hits import fill_scores
from recalld_server.search.query import SEMANTIC, Query
from recalld_server.text.analysis import analyze_query

MAX_SIMILAR = 5
# On the embedder's scale, where 0 is unrelated and 1 is a question and its answer.
_LEAST_CLOSENESS = 0.8
# For an embedder that only compares words, and so has no such scale.
_LEAST_COSINE = 0.4


@dataclass(slots=True)
class SimilarMemories:
    embeddings: Embeddings
    calibration: Calibration
    engine: SearchEngine

    async def find(self, scope: Scope, draft: Draft, *, own_vector: bool) -> list[MemoryHit]:
        """Closest first. Two more than are reported: the write may replace or supersede those."""
        try:
            # The scale is measured between queries and documents.
            vector = (
                draft.vectors["embedding"].to_numpy().astype("float32")
                if own_vector and draft.vectors is not None
                else await self.embeddings.query(draft.memory.content)
            )
            least = await self._least_cosine(vector)
        except EmbedderError as error:
            raise embedder_unavailable(error) from error
        except TimeoutError as error:
            raise embedder_unavailable(EmbedderError("it took too long")) from error
        no_terms = analyze_query("", hints=False)
        query = Query("", SEMANTIC, vector, no_terms, MAX_SIMILAR + 2, datetime.now(UTC))
        query.min_relevance = least
        reach = Reach(scope.org_id, scope.user_id, scope.store_id)
        selection = select_memories(reach, shown_in(draft.memory.app_name))
        hits = []
        async for batch in self.engine.search(selection, query):
            for ranked, row in batch.hits:
                hit = MemoryHit()
                fill_memory(hit.memory, row)
                fill_scores(hit, ranked)
                hit.memory.ClearField("parts")
                hit.memory.ClearField("payload_json")
                hits.append(hit)
        return hits

    async def _least_cosine(self, vector: Vectors) -> float:
        if (scale := await self.calibration.scale_for(vector)) is None:
            return _LEAST_COSINE
        return scale.unrelated + _LEAST_CLOSENESS * (scale.related - scale.unrelated)
