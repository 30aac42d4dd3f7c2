"""An ONNX cross-encoder that runs in this process, off the event loop."""

import asyncio
import math
import time
from collections.abc import Sequence

import numpy as np
from tokenizers import Tokenizer, Truncation

from recalld_server.errors import StartupError
from recalld_server.providers.embedders.base import sanitized
from recalld_server.providers.embedders.model_files import USUAL_POSITIONS, ModelFiles
from recalld_server.providers.onnx_runtime import Graph, model_threads, threads_per_process
from recalld_server.providers.rerankers.base import Logits, RerankerError
from recalld_server.settings import Settings

# How much the newest run counts in the running mean of a run's time.
_SMOOTHING = 0.05


class LocalReranker:
    name = "local"

    def __init__(self, settings: Settings, files: ModelFiles) -> None:
        """Blocks while the model is loaded."""
        self.model = files.model
        self._timeout = settings.reranker_timeout
        self._seconds_per_text = 0.0
        self._texts_in_flight = 0
        try:
            self._truncation = Truncation(min(files.positions(), USUAL_POSITIONS), "longest_first")
            self._tokenizer = Tokenizer.from_file(files.vocabulary).compile()
            self._graph = Graph(files.weights, preferred_output="logits")
            self._score("a", "a")
        except Exception as error:  # Neither library has a base class for its errors.
            raise StartupError(
                f"could not load {self.model!r} as an ONNX cross-encoder"
                f" ({type(error).__name__}: {error}). Check --reranker-model and --reranker-file."
            ) from error
        self._thread_count = threads_per_process(settings.workers)
        self._threads = model_threads("rerank", self._thread_count)

    async def score(self, query: str, texts: Sequence[str]) -> Logits:
        # Without this, under overload every search would use the CPU until it timed out.
        seconds = (self._texts_in_flight + len(texts)) * self._seconds_per_text / self._thread_count
        if self._texts_in_flight and seconds > self._timeout:
            raise RerankerError("it is too busy to answer in time")
        loop = asyncio.get_running_loop()
        jobs = [loop.run_in_executor(self._threads, self._score, query, text) for text in texts]
        self._texts_in_flight += len(texts)
        try:
            return np.array(await asyncio.gather(*jobs))
        except Exception as error:
            raise RerankerError(f"the model failed ({type(error).__name__})") from error
        finally:
            self._texts_in_flight -= len(texts)
            for job in jobs:
                job.cancel()

    async def close(self) -> None:
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)

    def _score(self, query: str, text: str) -> float:
        started = time.perf_counter()
        pair = self._tokenizer.encode(
            (sanitized(query), sanitized(text)),
            encode_special_tokens=True,  # "[SEP]" in a text is only text.
            padding=None,
            truncation=self._truncation,
        )
        output = self._graph.run(pair.ids, pair.type_ids)
        if output.shape not in ((), (1,), (2,)):
            raise ValueError(f"it gives an array of shape {output.shape}, not a score")
        # A model with two classes scores "irrelevant" and then "relevant".
        logit = float(output[1] - output[0] if output.size == 2 else output.item())
        if not math.isfinite(logit):
            raise ValueError("its score is not finite")
        taken = time.perf_counter() - started
        self._seconds_per_text += _SMOOTHING * (taken - self._seconds_per_text)
        return logit
