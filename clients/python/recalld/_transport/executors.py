"""Runs calls, readers and steps: on the caller's thread, or on an event loop."""

import asyncio
import time
from collections.abc import AsyncGenerator, Generator
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from recalld._transport.calls import Call, Reader, Steps
from recalld._transport.channel import Endpoint, Stubs, methods_by_request
from recalld._transport.retry import Attempts, CallOptions, typed_error
from recalld.errors import CancelledError, RecalldError

T = TypeVar("T")


class _Executor:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._closed = False

    def check_open(self) -> None:
        if self._closed:
            raise CancelledError("the client is closed")

    def error(self, failure: grpc.RpcError) -> RecalldError:
        self.check_open()
        return typed_error(failure, self.endpoint.address)


def _advance(steps: Steps[T], outcome: Any) -> Call[Any] | Reader[Any] | StopIteration:
    try:
        return steps.throw(outcome) if isinstance(outcome, RecalldError) else steps.send(outcome)
    except StopIteration as end:
        return end


def _abandon(stream: Any) -> None:
    """grpcio frees a single-threaded stream only once its last event has been read.

    It has no public way to read on after `cancel`, and each such stream would leak about 15 KB.
    """
    if stream.cancel() and hasattr(stream, "_consume_next_event"):
        while stream._state.due:
            stream._consume_next_event()


class BlockingExecutor(_Executor):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self.stubs = Stubs(endpoint.open())
        self._methods = methods_by_request(self.stubs)

    def close(self) -> None:
        self._closed = True
        self.stubs.channel.close()

    def start(self, request: Message, attempts: Attempts, options: CallOptions) -> tuple[Any, bool]:
        """One attempt: its reply or stream, and whether it is a stream."""
        self.check_open()
        method, streams = self._methods[type(request)]
        return method(request, timeout=attempts.time_left(), metadata=options.metadata), streams

    def run(self, work: Call[T] | Steps[T], options: CallOptions) -> T:
        if not isinstance(work, Call):
            return self._run_steps(work, options)
        attempts = Attempts(options)
        while True:
            try:
                reply, streams = self.start(work.request, attempts, options)
                return work.decode(list(reply) if streams else reply)
            except grpc.RpcError as failure:
                time.sleep(attempts.pause_after(self.error(failure)))

    def read(self, reader: Reader[T], options: CallOptions) -> Generator[T, None, None]:
        attempts = Attempts(options, reader.has_deadline)
        while True:
            reply: Any = None
            streams = False
            try:
                reply, streams = self.start(reader.next_request(), attempts, options)
                for batch in reply if streams else (reply,):
                    position = reader.position
                    yield from reader.feed(batch)
                    if reader.position != position:
                        attempts.progressed()
            except grpc.RpcError as failure:
                time.sleep(attempts.pause_after(self.error(failure)))
                continue
            except (GeneratorExit, RecalldError):
                if streams:
                    _abandon(reply)
                raise
            if (last := reader.finish()) is not None:
                yield from last
                return

    def _run_steps(self, steps: Steps[T], options: CallOptions) -> T:
        outcome: Any = None
        while not isinstance(step := _advance(steps, outcome), StopIteration):
            try:
                if isinstance(step, Call):
                    outcome = self.run(step, options)
                else:
                    outcome = list(self.read(step, options))
            except RecalldError as error:
                outcome = error
        result: T = step.value
        return result


class AsyncExecutor(_Executor):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def stubs(self) -> Stubs[grpc.aio.Channel]:
        self._connect()
        return self._stubs

    def _connect(self) -> None:
        """A channel belongs to one loop, which may not exist yet when the client is made."""
        self.check_open()
        loop = asyncio.get_running_loop()
        if loop is not self._loop:
            if self._loop is not None and not self._loop.is_closed():
                raise RuntimeError("this AsyncClient is in use on another event loop")
            self._stubs = Stubs(self.endpoint.open_async())
            self._methods = methods_by_request(self._stubs)
            self._loop = loop

    async def close(self) -> None:
        self._closed = True
        if self._loop is not None:
            await self._stubs.channel.close()

    def _start(
        self, request: Message, attempts: Attempts, options: CallOptions
    ) -> tuple[Any, bool]:
        self._connect()
        method, streams = self._methods[type(request)]
        return method(request, timeout=attempts.time_left(), metadata=options.metadata), streams

    async def run(self, work: Call[T] | Steps[T], options: CallOptions) -> T:
        if not isinstance(work, Call):
            return await self._run_steps(work, options)
        attempts = Attempts(options)
        while True:
            try:
                rpc, streams = self._start(work.request, attempts, options)
                return work.decode([batch async for batch in rpc] if streams else await rpc)
            except grpc.RpcError as failure:
                await asyncio.sleep(attempts.pause_after(self.error(failure)))

    async def read(self, reader: Reader[T], options: CallOptions) -> AsyncGenerator[T, None]:
        attempts = Attempts(options, reader.has_deadline)
        while True:
            rpc, streams = self._start(reader.next_request(), attempts, options)
            try:
                async for batch in rpc if streams else _only_reply(rpc):
                    position = reader.position
                    for item in reader.feed(batch):
                        yield item
                    if reader.position != position:
                        attempts.progressed()
            except grpc.RpcError as failure:
                await asyncio.sleep(attempts.pause_after(self.error(failure)))
                continue
            finally:
                rpc.cancel()
            if (last := reader.finish()) is not None:
                for item in last:
                    yield item
                return

    async def _run_steps(self, steps: Steps[T], options: CallOptions) -> T:
        outcome: Any = None
        while not isinstance(step := _advance(steps, outcome), StopIteration):
            try:
                if isinstance(step, Call):
                    outcome = await self.run(step, options)
                else:
                    outcome = [item async for item in self.read(step, options)]
            except RecalldError as error:
                outcome = error
        result: T = step.value
        return result


async def _only_reply(rpc: Any) -> AsyncGenerator[Any, None]:
    yield await rpc
