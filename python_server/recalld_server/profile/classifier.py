"""Judges sentences, with weights that are fitted once for each database and embedder."""

import asyncio
import hashlib
from collections.abc import Sequence

import numpy as np

from recalld_server.background import run_by_size
from recalld_server.db.pool import Database
from recalld_server.metering import unbilled
from recalld_server.profile.labelled import cues, embedded_places, examples, vectors_file
from recalld_server.profile.model import Judgement
from recalld_server.profile.regression import Weights, fit
from recalld_server.profile.rows import unit_vectors
from recalld_server.providers.embedders.base import EmbedderError, TextError, Vectors
from recalld_server.providers.embedders.hashing import HashEmbedder
from recalld_server.providers.embedders.service import Embeddings

# A sentence with a lower `lasting` is not stored. It is low, as a turn picks by closeness too.
KEPT = 0.04
# From this `lasting` on, a sentence is a line of the profile.
LASTING = 0.7
# A sentence whose wording alone gives it less is not embedded.
PROMISING = 0.035

# Raise this with any change to how weights are fitted or read.
_METHOD = 7
# Judging a character takes about as long as other work does on so many bytes.
_WORK = 16
_READ = "SELECT classifier FROM embedder WHERE epoch = %(embedder_number)s"
_WRITE = "UPDATE embedder SET classifier = %(classifier)s WHERE epoch = %(embedder_number)s"


class Classifier:
    def __init__(self, db: Database, embeddings: Embeddings) -> None:
        self._db = db
        self._embeddings = embeddings
        self._weights: Weights | None = None
        self._loading = asyncio.Lock()

    async def judge(self, texts: Sequence[str], vectors: Vectors) -> list[Judgement]:
        """`vectors` has a unit document vector for each. Until fitted, may raise EmbedderError."""
        if not texts:
            return []
        weights = await self._fitted()
        return await run_by_size(_WORK * sum(map(len, texts)), weights.judge, texts, vectors)

    async def promising(self, texts: Sequence[str]) -> list[str]:
        """Those whose wording makes them worth embedding. Until fitted, may raise EmbedderError."""
        if not texts:
            return []
        weights = await self._fitted()
        guesses = await run_by_size(_WORK * sum(map(len, texts)), weights.guess, texts)
        return [text for text, guess in zip(texts, guesses, strict=True) if guess >= PROMISING]

    async def _fitted(self) -> Weights:
        async with self._loading:
            self._weights = self._weights or await self._load()
            return self._weights

    async def _load(self) -> Weights:
        digest = await asyncio.to_thread(_digest)
        own = {"embedder_number": self._embeddings.embedder_number}
        for (stored,) in await self._db.rows(_READ, own):
            if stored and stored.startswith(digest):
                return Weights.from_bytes(stored.removeprefix(digest))
        weights = await asyncio.to_thread(fit, examples(), await self._vectors())
        await self._db.rows(_WRITE, own | {"classifier": digest + weights.to_bytes()})
        return weights

    async def _vectors(self) -> Vectors:
        """Of the examples. One that is not embedded has zeros."""
        embedder = self._embeddings.embedder
        if (file := vectors_file(embedder.identity)).exists():
            return unit_vectors([file.read_bytes()], embedder.dimensions)
        # The vectors of `hash` would only repeat the words.
        width = 0 if isinstance(embedder, HashEmbedder) else embedder.dimensions
        vectors = np.zeros((len(examples()), width), np.float32)
        if width:
            places = embedded_places()
            texts = [examples()[at].text for at in places]
            with unbilled():
                outcomes = await self._embeddings.documents(texts, backlog=True)
            # A provider's filter may refuse a few.
            if 2 * sum(isinstance(own, TextError) for own in outcomes) > len(texts):
                raise EmbedderError("it fails on most of the profile's examples", is_down=True)
            for at, outcome in zip(places, outcomes, strict=True):
                vectors[at] = 0 if isinstance(outcome, TextError) else outcome[0]
        return vectors


def _digest() -> bytes:
    return hashlib.sha256(repr((_METHOD, examples(), cues())).encode()).digest()
