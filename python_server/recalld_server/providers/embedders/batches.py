"""Sends a batch to the embedder, and tells an outage from a text or a size that it fails on."""

import logging
import secrets
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from recalld_server.providers.embedders.base import (
    Embedder,
    EmbedderError,
    InputType,
    TextError,
    TextRejectedError,
    Vectors,
)

log = logging.getLogger(__name__)

# A text's vector, or why it has none.
Outcome = Vectors | TextError
# A limit may be one of tokens rather than texts, or may be raised, so larger batches are retried.
_LIMIT_SECONDS = 600.0
# A slow provider times out on a large batch. A smaller one than this failed for another reason.
_LARGE_BATCH = 16


class Text(NamedTuple):
    text: str
    deliver: Callable[[Outcome], None]


class BatchSender:
    def __init__(self, embedder: Embedder) -> None:
        self.embedder = embedder
        self._limit, self._limit_ends = embedder.batch_size, 0.0

    @property
    def batch_size(self) -> int:
        return self._limit if time.monotonic() < self._limit_ends else self.embedder.batch_size

    async def send(self, texts: Sequence[Text], kind: InputType, *, background: bool) -> bool:
        """Delivers each text's outcome. True if all got a vector.

        Raises EmbedderError if the embedder is down.
        """
        is_refused = False
        if len(texts) <= self.batch_size:
            if (error := await self._try(texts, kind, background)) is None:
                return True
            is_refused = isinstance(error, TextRejectedError)
            if len(texts) == 1 or not is_refused:
                await self._check_that_it_works(kind, background)
            if len(texts) == 1:
                # The first failure may have been the end of an outage.
                if not is_refused and (error := await self._try(texts, kind, background)) is None:
                    return True
                texts[0].deliver(error if isinstance(error, TextError) else TextError(str(error)))
                return False
        half = (len(texts) + 1) // 2
        parts = texts[:half], texts[half:]
        passed = all([await self.send(part, kind, background=background) for part in parts])
        was_too_large = passed and (is_refused or len(texts) >= _LARGE_BATCH)
        if was_too_large and half < self.batch_size:
            self._limit, self._limit_ends = half, time.monotonic() + _LIMIT_SECONDS
            log.info("a batch of %d texts failed, so batches now hold %d", len(texts), half)
        return passed

    async def _try(
        self, texts: Sequence[Text], kind: InputType, background: bool
    ) -> EmbedderError | None:
        try:
            vectors = await self.embedder.embed(
                [each.text for each in texts], kind, background=background
            )
        except EmbedderError as error:
            if error.is_down:
                raise
            return error
        for each, vector in zip(texts, vectors, strict=True):
            each.deliver(vector)
        return None

    async def _check_that_it_works(self, kind: InputType, background: bool) -> None:
        # A new text each time, or a cache in front of the provider would hide an outage.
        text = f"This is check number {secrets.randbelow(10**9)}."
        try:
            await self.embedder.embed([text], kind, background=background)
        except TextRejectedError as error:
            problem = f"it refuses every text: {error}. Check its API key and model"
            raise EmbedderError(problem, needs_operator=True) from None
