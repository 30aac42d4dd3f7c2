"""Unit vectors for queries and documents, from the embedder that the database has on record.

Every text is masked here, before it is split or sent.
"""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from cachetools import TTLCache

from recalld.v1 import errors_pb2 as reasons
from recalld_server.background import current_org, run_by_size, started
from recalld_server.db.values import digest
from recalld_server.errors import CallError
from recalld_server.providers.embedders.base import (
    Embedder,
    EmbedderError,
    InputType,
    TextError,
    Vectors,
)
from recalld_server.providers.embedders.batches import BatchSender, Outcome
from recalld_server.providers.embedders.passages import embedder_tokens, split_passages
from recalld_server.providers.embedders.queue import BatchQueue
from recalld_server.settings import Settings
from recalld_server.text.secrets.masking import masked

# Each reindex gives the embedder the next number. Rows have it in `embedder_epoch`.
EMBEDDER_NUMBER = "(SELECT epoch FROM embedder)"
# True while the database still wants this server's vectors.
EMBEDDER_IS_CURRENT = f"{EMBEDDER_NUMBER} = %(embedder_number)s"
_BULK_PASSAGES = 16
# If the embedder fails on a text this short, its length is not the cause.
_SHORT_CHARS = 100
_RECENT_QUERIES, _RECENT_SECONDS = 1024, 120
_LONGEST_EXPECTED = 1000


@dataclass
class Embeddings:
    embedder: Embedder
    embedder_number: int
    settings: Settings

    def __post_init__(self) -> None:
        self.dimensions = self.embedder.dimensions
        self._window = self.settings.embedder_window or self.embedder.window
        sender = BatchSender(self.embedder)
        self._queries = BatchQueue(sender, InputType.QUERY, background=False)
        self._documents = BatchQueue(sender, InputType.DOCUMENT, background=False)
        self._bulk = BatchQueue(sender, InputType.DOCUMENT, background=True)
        self._backlog = BatchQueue(sender, InputType.DOCUMENT, background=True)
        # A user's message is a context's query just before it is embedded for storage. By a digest
        # of the org and the text, each query's vector, or None if it got none.
        self._recent: TTLCache[str, asyncio.Future[Vectors | None]] = TTLCache(
            _RECENT_QUERIES, _RECENT_SECONDS
        )
        # The work that `expect_query` began last, by its name, until a query takes it.
        self._expected: dict[str, asyncio.Future[Vectors]] = {}

    def expect_query(self, text: str) -> None:
        """Lets an idle local model start on a question while it is stored. Storage needs the same
        vector, so no work is lost if no query follows.
        """
        is_free = self.embedder.name == "local" and self.embedder.is_symmetric
        is_idle = not self._queries.is_busy and all(own.done() for own in self._expected.values())
        if not (is_free and is_idle and 0 < len(text) <= _LONGEST_EXPECTED):
            return
        if split_passages(text := masked(text), self._window) == [text]:
            self._expected = {_name_of(text): (work := started(self._shared_query(text)))}
            work.add_done_callback(self._forget_if_failed)

    def _forget_if_failed(self, work: asyncio.Future[Vectors]) -> None:
        if work in self._expected.values() and (work.cancelled() or work.exception()):
            self._expected = {}

    async def query(self, text: str) -> Vectors:
        text = await run_by_size(len(text), masked, text)
        expected = self._expected.pop(_name_of(text), None)
        return await (expected or self._shared_query(text))

    async def _shared_query(self, text: str) -> Vectors:
        shared = self._recent[_name_of(text)] = asyncio.Future()
        try:
            vector: Vectors = (await self._masked_queries([text]))[0]
        except BaseException:
            shared.set_result(None)
            raise
        shared.set_result(vector)
        return vector

    async def queries(self, texts: Sequence[str]) -> Vectors:
        texts = await run_by_size(sum(map(len, texts)), lambda: list(map(masked, texts)))
        return await self._masked_queries(texts)

    async def _masked_queries(self, texts: Sequence[str]) -> Vectors:
        try:
            async with asyncio.timeout(self.settings.embedder_timeout):
                outcomes = await _embed_to_fit(self._queries, texts, self._start_and_end)
        except TimeoutError:
            raise EmbedderError("it took too long") from None
        if isinstance(vectors := _stacked(outcomes), TextError):
            raise vectors
        return vectors

    async def documents(self, texts: Sequence[str], *, backlog: bool = False) -> list[Outcome]:
        """For each text, its vector; and after that, if it is long, those of its passages.

        A text that the embedder fails on gets a TextError. EmbedderError is raised if it is down.
        """
        split = await run_by_size(sum(map(len, texts)), self._split, texts)
        known = await self._from_queries(split) if backlog and self.embedder.is_symmetric else {}
        flat = [own for at, passages in enumerate(split) if at not in known for own in passages]
        queue = self._bulk if len(flat) > _BULK_PASSAGES else self._documents
        outcomes = await _embed_to_fit(self._backlog if backlog else queue, flat, _halves)
        # Each is let go once it is copied, so that a large batch's vectors are not held twice.
        # That takes this very list, which the queue's future still holds.
        outcomes.reverse()
        documents = []
        for at, passages in enumerate(split):
            own = known[at] if at in known else _stacked([outcomes.pop() for _ in passages])
            if not isinstance(own, TextError) and len(own) > 1:
                own = np.concatenate([_unit(own.mean(axis=0, keepdims=True)), own])
            documents.append(own)
        return documents

    def close(self) -> None:
        for queue in (self._queries, self._documents, self._bulk, self._backlog):
            queue.close()

    async def _from_queries(self, split: Sequence[list[str]]) -> dict[int, Vectors]:
        """By place, the vectors of the texts that have just been queries, or still are."""
        found = {}
        for at, (text, *more) in enumerate(split):
            shared = None if more else self._recent.pop(_name_of(text), None)
            if shared and (vector := await asyncio.shield(shared)) is not None:
                found[at] = vector[None]
        return found

    def _split(self, texts: Sequence[str]) -> list[list[str]]:
        return [split_passages(masked(text), self._window) for text in texts]

    def _start_and_end(self, query: str) -> list[str]:
        """A long query usually has its question at its start or its end."""
        share = min(self._window / embedder_tokens(query), 1 / 2)
        chars = max(int(len(query) * share / 2), 1)
        return [f"{query[:chars]} {query[-chars:]}"]


def _name_of(text: str) -> str:
    return digest(current_org.get(), text.encode(errors="replace"))


async def _embed_to_fit(
    queue: BatchQueue, texts: Sequence[str], shorten: Callable[[str], list[str]]
) -> list[Outcome]:
    """A text that fails may be too long for the model. It gets the mean of its shortened parts."""
    outcomes = await queue.embed(texts)
    for place, text in enumerate(texts):
        if isinstance(outcomes[place], TextError) and len(text) > _SHORT_CHARS:
            parts = _stacked(await _embed_to_fit(queue, shorten(text), shorten))
            outcomes[place] = parts if isinstance(parts, TextError) else parts.mean(axis=0)
    return outcomes


def _halves(text: str) -> list[str]:
    middle = len(text) // 2
    cut = text.rfind(" ", middle // 2, middle) + 1 or middle
    return [text[:cut], text[cut:]]


def _stacked(outcomes: Sequence[Outcome]) -> Outcome:
    """The unit vectors as rows, or the first error."""
    rows = []
    for outcome in outcomes:
        if isinstance(outcome, TextError):
            return outcome
        rows.append(outcome)
    return _unit(np.array(rows))


def _unit(vectors: Vectors) -> Vectors:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))[:, None]
    # Divided in 64 bits, without a copy of that width.
    unit = np.empty(vectors.shape, np.float32)
    np.divide(vectors, np.maximum(lengths, 1e-300), out=unit)
    return unit


def embedder_unavailable(error: EmbedderError) -> CallError:
    """With a status that clients retry only if a retry may succeed."""
    if isinstance(error, TextError):
        return embedder_fails_on("query", error)
    if error.needs_operator:
        problem = f"the embedder can't be used: {error}"
        return CallError(reasons.ERROR_REASON_PROVIDER_FAILED, problem, provider="embedder")
    return CallError(
        reasons.ERROR_REASON_EMBEDDER_UNAVAILABLE,
        f"the embedder is unavailable: {error}",
        retry_after=max(error.retry_after, 1.0),
    )


def embedder_fails_on(field: str, error: TextError) -> CallError:
    return CallError(
        reasons.ERROR_REASON_PROVIDER_FAILED,
        f"the embedder fails on the text of {field}, though not on others: {error}",
        provider="embedder",
        field=field,
    )


def embedder_mismatch() -> CallError:
    return CallError(
        reasons.ERROR_REASON_EMBEDDER_MISMATCH,
        "`recalld reindex` moved the database to another embedder than this server's:"
        " restart the server with the new embedder's settings",
    )
