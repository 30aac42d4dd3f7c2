"""Batches concurrent embedding requests. Queries have their own queue, apart from bulk work."""

import asyncio
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recalld_server.providers.embedders.base import Embedder, InputType, TextRejectedError, Vectors

# A model on this machine gains nothing from a second batch in flight; a remote one does.
_REMOTE_BATCHES_IN_FLIGHT = 4


@dataclass(slots=True)
class _Job:
    texts: Sequence[str]
    vectors: asyncio.Future[Vectors]


class BatchQueue:
    """Texts that arrive while a batch is being embedded are sent together in the next batch."""

    def __init__(
        self, embedder: Embedder, input_type: InputType, batch_size: int, *, background: bool
    ) -> None:
        self._embedder = embedder
        self._input_type = input_type
        self._batch_size = batch_size
        self._background = background
        self._waiting: deque[_Job] = deque()
        self._runners: set[asyncio.Task[None]] = set()
        self._idle_runners = _REMOTE_BATCHES_IN_FLIGHT if embedder.name == "openai" else 1

    async def embed(self, texts: Sequence[str]) -> Vectors:
        # One batch at a time, so that a large request takes turns with the others.
        parts = [
            await self._submit(texts[start : start + self._batch_size])
            for start in range(0, len(texts), self._batch_size)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def close(self) -> None:
        for runner in self._runners:
            runner.cancel()

    def _submit(self, texts: Sequence[str]) -> asyncio.Future[Vectors]:
        job = _Job(texts, asyncio.get_running_loop().create_future())
        self._waiting.append(job)
        if self._idle_runners:
            self._idle_runners -= 1
            runner = asyncio.create_task(self._drain())
            self._runners.add(runner)
            runner.add_done_callback(self._runners.discard)
        return job.vectors

    async def _drain(self) -> None:
        try:
            while jobs := self._next_batch():
                await self._run(jobs)
        finally:
            self._idle_runners += 1

    def _next_batch(self) -> list[_Job]:
        jobs, room = [], self._batch_size
        while self._waiting and len(self._waiting[0].texts) <= room:
            job = self._waiting.popleft()
            if not job.vectors.cancelled():
                jobs.append(job)
                room -= len(job.texts)
        return jobs

    async def _run(self, jobs: list[_Job]) -> None:
        texts = [text for job in jobs for text in job.texts]
        try:
            vectors = await self._embedder.embed(
                texts, self._input_type, background=self._background
            )
        except Exception as error:
            for job in jobs:
                if isinstance(error, TextRejectedError) and len(jobs) > 1:
                    # One caller's text must not fail the others.
                    await self._run([job])
                elif not job.vectors.done():
                    job.vectors.set_exception(error)
            return
        for job in jobs:
            own, vectors = vectors[: len(job.texts)], vectors[len(job.texts) :]
            if not job.vectors.done():
                job.vectors.set_result(own)
