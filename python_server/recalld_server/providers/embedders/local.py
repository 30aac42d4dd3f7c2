"""A sentence model that runs in this process, off the event loop."""

import asyncio
import contextlib
import os
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from recalld_server.errors import StartupError
from recalld_server.providers.embedders.base import (
    EmbedderError,
    InputType,
    Prefixes,
    Vectors,
    check_vectors,
    sanitized,
)
from recalld_server.providers.embedders.model_files import ModelFiles
from recalld_server.providers.embedders.onnx_model import OnnxModel
from recalld_server.settings import Settings

_MAX_THREADS = 8
# Few enough texts that a cancelled call or a stop waits little, and that the threads share evenly.
_TEXTS_PER_JOB = 4
# The event loop has priority, or an overloaded server would be slow even to refuse.
_NICENESS, _BACKGROUND_NICENESS = 5, 15


class LocalEmbedder:
    name = "local"

    def __init__(self, settings: Settings, prefixes: Prefixes, files: ModelFiles) -> None:
        """Blocks while the model is loaded."""
        self.model = files.model
        self._prefixes = prefixes
        try:
            self._model = OnnxModel(
                files, pooling=settings.embedder_pooling, passage_tokens=settings.embedder_window
            )
            self.dimensions = len(self._model.embed("", "a"))
        except Exception as error:  # Neither library has a base class for its errors.
            raise StartupError(
                f"could not load {self.model!r} as an ONNX sentence model"
                f" ({type(error).__name__}: {error}). Check --embedder-model and --embedder-file."
            ) from error
        if settings.embedder_dimensions not in (0, self.dimensions):
            raise StartupError(
                f"--embedder-dimensions is {settings.embedder_dimensions}, but {self.model!r}"
                f" gives vectors {self.dimensions} wide. Leave the setting out."
            )
        self.identity = f"{self.name}:{self._model.identity}{prefixes.identity_suffix}"

        # Each kind of work has threads of its own, so a query never queues behind a bulk write.
        self._threads = threads = min(max(_cores() // settings.workers, 1), _MAX_THREADS)
        self._foreground = {
            kind: ThreadPoolExecutor(threads, f"embed-{kind.value}", _lower_priority, (_NICENESS,))
            for kind in InputType
        }
        self._background = ThreadPoolExecutor(
            threads, "embed-background", _lower_priority, (_BACKGROUND_NICENESS,)
        )

    async def embed(
        self, texts: Sequence[str], input_type: InputType, *, background: bool = False
    ) -> Vectors:
        if not texts:
            return np.empty((0, self.dimensions), np.float32)
        pool = self._background if background else self._foreground[input_type]
        prefix = self._prefixes.of(input_type)
        loop = asyncio.get_running_loop()
        size = min(-(-len(texts) // self._threads), _TEXTS_PER_JOB)
        jobs = [
            loop.run_in_executor(pool, self._embed, prefix, texts[start : start + size])
            for start in range(0, len(texts), size)
        ]
        return np.concatenate(await asyncio.gather(*jobs))

    async def close(self) -> None:
        for pool in (*self._foreground.values(), self._background):
            await asyncio.to_thread(pool.shutdown, cancel_futures=True)

    def _embed(self, prefix: str, texts: Sequence[str]) -> Vectors:
        # One text a run: a quantized model scales its numbers by the whole batch, so a text's
        # vector would depend on its neighbours. Padding would waste what batching saves.
        try:
            vectors = [self._model.embed(prefix, sanitized(text)) for text in texts]
        except Exception as error:
            raise EmbedderError(f"the embedding model failed ({type(error).__name__})") from error
        return check_vectors(np.stack(vectors))


def _cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _lower_priority(niceness: int) -> None:
    if sys.platform == "linux":  # Elsewhere a priority belongs to the whole process.
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), niceness)
