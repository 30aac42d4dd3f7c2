"""The files that make up an ONNX sentence model."""

from pathlib import Path
from typing import NamedTuple

from recalld_server.errors import StartupError
from recalld_server.providers.hub import find_model_file

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_ONNX_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")


class ModelFiles(NamedTuple):
    model: str
    weights: Path
    vocabulary: Path
    config: Path | None


def find_model_files(model: str, weights_file: str) -> ModelFiles:
    """Blocks while they are downloaded."""
    model = model or DEFAULT_MODEL
    weights = find_model_file(model, [weights_file] if weights_file else _ONNX_FILES)
    vocabulary = find_model_file(model, ["tokenizer.json"])
    try:
        config = find_model_file(model, ["config.json"])
    except StartupError as error:
        if error.__cause__:  # A failed download says nothing about the model.
            raise
        config = None
    return ModelFiles(model, weights, vocabulary, config)
