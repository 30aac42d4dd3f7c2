"""Types that memories and sessions share."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

Hit = TypeVar("Hit")

RecallMode: TypeAlias = Literal["hybrid", "semantic", "keyword", "match"]


class _Array(Protocol):
    def tolist(self) -> Any: ...


Vector: TypeAlias = Sequence[float] | _Array
"""A list of floats, or a one-dimensional array such as numpy's."""


class HasPayload:
    __slots__ = ()
    payload_json: str

    @property
    def payload(self) -> Any:
        """`payload_json`, parsed afresh. None when there is none."""
        return json.loads(self.payload_json) if self.payload_json else None


class Hits(list[Hit]):
    """A list of hits, best first.

    Attributes:
        total: How many qualified, before any limit or cut.
        degraded: The embedder was down, so a hybrid search ranked by keywords alone.
        rerank_failed: The reranker failed or was late, so the hits are in their first order.
    """

    __slots__ = ("degraded", "rerank_failed", "total")

    def __init__(
        self,
        hits: Iterable[Hit] = (),
        total: int = 0,
        degraded: bool = False,
        rerank_failed: bool = False,
    ) -> None:
        super().__init__(hits)
        self.total = total
        self.degraded = degraded
        self.rerank_failed = rerank_failed

    def __repr__(self) -> str:
        return f"Hits({super().__repr__()}, total={self.total}, degraded={self.degraded})"
