"""An ONNX sentence model and its tokenizer: one text in, one vector out."""

import hashlib
import json
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from recalld_server.providers.embedders.base import Vectors
from recalld_server.providers.embedders.model_files import ModelFiles

_USUAL_POSITIONS = 512
_ONLY_FATAL_LOGS = 4


class OnnxModel:
    """Threads may share one. Each run stays on its caller's thread, at that thread's priority."""

    def __init__(self, files: ModelFiles, *, pooling: str, passage_tokens: int) -> None:
        weights, vocabulary = files.weights, files.vocabulary
        self._pooling = pooling
        # Attention's memory grows with the square of the window, so use no more than is needed.
        self._window = min(_positions(files.config), max(passage_tokens, _USUAL_POSITIONS))
        self._tokenizer = Tokenizer.from_file(vocabulary).compile()
        self._opening, self._closing = self._special_tokens()

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = _ONLY_FATAL_LOGS
        self._session = onnxruntime.InferenceSession(
            str(weights), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = {
            node.name: np.int32 if node.type == "tensor(int32)" else np.int64
            for node in self._session.get_inputs()
        }
        outputs = [node.name for node in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]

        outside_weights = [weights.with_name(weights.name + end) for end in ("_data", ".data")]
        contents = _digest([weights, vocabulary, *filter(Path.exists, outside_weights)])
        self.identity = f"{contents}:{pooling}:{self._window}"

    def embed(self, prefix: str, text: str) -> Vectors:
        """Text too long for the model is cut into even windows, whose vectors are averaged."""
        room = self._window - len(self._opening) - len(self._closing)
        ids = self._ids(prefix + text) or self._ids(".")
        if len(ids) <= room:
            return self._run(ids)
        lead, ids = self._ids(prefix)[: room // 2], self._ids(text)
        windows = np.array_split(ids, max(-(-len(ids) // (room - len(lead))), 1))
        vector: Vectors = np.mean([self._run(lead + part.tolist()) for part in windows], axis=0)
        return vector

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
        tokens = np.array([self._opening + ids + self._closing])
        offered = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.zeros_like(tokens),
            "position_ids": np.arange(tokens.size)[None],
        }
        feed = {name: offered[name].astype(kind) for name, kind in self._inputs.items()}
        states: Vectors = self._session.run([self._output], feed)[0][0].astype(np.float32)
        if states.ndim == 1:  # The model pooled them itself.
            return states
        if self._pooling != "mean":
            states = states[:1] if self._pooling == "cls" else states[-1:]
        vector: Vectors = states.mean(axis=0)
        return vector


def _positions(config_file: Path | None) -> int:
    """The most tokens that the model takes at once."""
    config = json.loads(config_file.read_bytes()) if config_file else {}
    positions = int(config.get("max_position_embeddings") or _USUAL_POSITIONS)
    # RoBERTa and MPNet count two positions that no token can use: their 514 means 512.
    return positions - 2 if positions % 8 == 2 else positions


def _digest(paths: list[Path]) -> str:
    total = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:16]
