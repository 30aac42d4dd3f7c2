"""What every reranker offers."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import numpy.typing as npt

Logits = npt.NDArray[np.float64]


class RerankerError(Exception):
    """The reranker is down, busy or gave an invalid answer. The message holds no user's text."""


class Reranker(Protocol):
    name: str
    model: str

    async def score(self, query: str, texts: Sequence[str]) -> Logits:
        """For each text, the finite log-odds that it answers the query."""
        ...

    async def close(self) -> None: ...
