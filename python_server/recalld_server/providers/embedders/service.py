"""Unit vectors for queries and documents, from the embedder that the database has on record."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recalld.v1 import errors_pb2 as reasons
from recalld_server.errors import CallError
from recalld_server.providers.embedders.base import (
    Embedder,
    EmbedderError,
    InputType,
    TextRejectedError,
    Vectors,
)
from recalld_server.providers.embedders.passages import split_passages
from recalld_server.providers.embedders.queue import BatchQueue
from recalld_server.runtime.background import off_loop_if
from recalld_server.settings import Settings

EPOCH = "(SELECT epoch FROM embedder)"
# True while the database still wants this server's vectors.
EPOCH_IS_CURRENT = f"{EPOCH} = %(epoch)s"
_BULK_PASSAGES = 16
_HEAVY_CHARS = 50_000


@dataclass
class Embeddings:
    embedder: Embedder
    epoch: int
    settings: Settings

    def __post_init__(self) -> None:
        size = self.settings.embedder_batch
        self.dimensions = self.embedder.dimensions
        self._queries = BatchQueue(self.embedder, InputType.QUERY, size, background=False)
        self._documents = BatchQueue(self.embedder, InputType.DOCUMENT, size, background=False)
        self._bulk = BatchQueue(self.embedder, InputType.DOCUMENT, size, background=True)
        self._backlog = BatchQueue(self.embedder, InputType.DOCUMENT, size, background=True)

    async def query(self, text: str) -> Vectors:
        return (await self.queries([text]))[0]  # type: ignore[no-any-return]

    async def queries(self, texts: Sequence[str]) -> Vectors:
        try:
            async with asyncio.timeout(self.settings.embedder_timeout):
                return _unit(await self._queries.embed(texts))
        except TimeoutError:
            raise EmbedderError("it took too long") from None

    async def documents(self, texts: Sequence[str], *, backlog: bool = False) -> list[Vectors]:
        """For each text, its vector; and after that, if it is long, those of its passages."""
        if not texts:
            return []
        split = await off_loop_if(sum(map(len, texts)) > _HEAVY_CHARS, self._split, texts)
        flat = [passage for passages in split for passage in passages]
        queue = self._bulk if len(flat) > _BULK_PASSAGES else self._documents
        vectors = _unit(await (self._backlog if backlog else queue).embed(flat))
        documents = []
        for passages in split:
            own, vectors = vectors[: len(passages)], vectors[len(passages) :]
            if len(own) > 1:
                own = np.concatenate([_unit(own.mean(axis=0, keepdims=True)), own])
            documents.append(own)
        return documents

    async def checked_documents(
        self, texts: Sequence[str], *, backlog: bool = False
    ) -> list[Vectors]:
        """As `documents`, but TextRejectedError means that one of the texts is the cause."""
        try:
            return await self.documents(texts, backlog=backlog)
        except TextRejectedError:
            try:
                await self.documents(["a"], backlog=backlog)
            except TextRejectedError as error:
                raise EmbedderError(f"it refuses every text: {error}") from None
            raise

    def close(self) -> None:
        for queue in (self._queries, self._documents, self._bulk, self._backlog):
            queue.close()

    def _split(self, texts: Sequence[str]) -> list[list[str]]:
        window = self.settings.embedder_window or self.embedder.window
        return [split_passages(text, window) for text in texts]


def _unit(vectors: Vectors) -> Vectors:
    wide = vectors.astype(np.float64)
    lengths = np.sqrt(np.einsum("ij,ij->i", wide, wide))[:, None]
    return (wide / np.maximum(lengths, 1e-300)).astype(np.float32)  # type: ignore[no-any-return]


def embedder_unavailable(error: EmbedderError) -> CallError:
    return CallError(
        reasons.ERROR_REASON_EMBEDDER_UNAVAILABLE,
        f"the embedder is unavailable: {error}",
        retry_after=1.0,
    )


def embedder_mismatch() -> CallError:
    return CallError(
        reasons.ERROR_REASON_EMBEDDER_MISMATCH,
        "`recalld reindex` moved the database to another embedder than this server's:"
        " restart the server with the new embedder's settings",
    )
