"""An ONNX sentence model and its tokenizer: one text in, one vector out."""

from collections.abc import Callable

import numpy as np
from tokenizers import Tokenizer

from recalld_server.providers.embedders.base import Vectors
from recalld_server.providers.embedders.model_files import ModelFiles
from recalld_server.providers.onnx_runtime import Graph

_POOLINGS: dict[str, Callable[[Vectors], Vectors]] = {
    "mean": lambda states: states.mean(axis=0),
    "max": lambda states: states.max(axis=0),
    "cls": lambda states: states[0],
    "last": lambda states: states[-1],
}


class OnnxModel:
    """Threads may share one."""

    def __init__(self, files: ModelFiles, *, pooling: str, max_tokens: int) -> None:
        self._pool = _POOLINGS[pooling]
        self._max_tokens = max_tokens
        self._tokenizer = Tokenizer.from_file(files.vocabulary).compile()
        self._opening, self._closing = self._special_tokens()
        # Two cuneiform letters, which share a last token only if that stands for all unknown text.
        self._unknown = set(self._ids("\U00010381")[-1:]) & set(self._ids("\U00010392")[-1:])
        self._graph = Graph(files.weights, preferred_output="sentence_embedding")
        self.pools_itself = self._graph.run(self._ids("a", framed=True)).ndim == 1

    def embed(self, prefix: str, text: str) -> Vectors:
        """Text too long for the model is cut into even windows, whose vectors are averaged."""
        room = self._max_tokens - len(self._opening) - len(self._closing)
        ids = self._ids(prefix + text) or self._ids(".")
        if len(ids) <= room:
            return self._run(ids)
        lead, ids = self._ids(prefix)[: room // 2], self._ids(text)
        windows = np.array_split(ids, max(-(-len(ids) // (room - len(lead))), 1))
        vector: Vectors = np.mean([self._run(lead + part.tolist()) for part in windows], axis=0)
        return vector

    def unknown_share(self, text: str) -> float:
        ids = self._ids(text)
        return sum(id_ in self._unknown for id_ in ids) / max(len(ids), 1)

    def _ids(self, text: str, *, framed: bool = False) -> list[int]:
        return self._tokenizer.encode(
            text,
            add_special_tokens=framed,
            encode_special_tokens=True,  # "[SEP]" in a text is only text.
            padding=None,
            truncation=None,
        ).ids

    def _special_tokens(self) -> tuple[list[int], list[int]]:
        """What the tokenizer puts before and after a text."""
        bare, framed = self._ids("a"), self._ids("a", framed=True)
        start = framed.index(bare[0])
        return framed[:start], framed[start + len(bare) :]

    def _run(self, ids: list[int]) -> Vectors:
        states = self._graph.run(self._opening + ids + self._closing)
        return states if self.pools_itself else self._pool(states)
