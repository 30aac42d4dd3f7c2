"""Runs calls, readers and steps: on the caller's thread, or on an event loop."""

import asyncio
from collections.abc import AsyncGenerator, Generator, Sequence
from contextlib import aclosing, closing
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message
from tenacity import AsyncRetrying, Retrying

from recalld._transport.calls import Call, Reader, Steps
from recalld._transport.channel import Endpoint, Stubs, methods_by_request
from recalld._transport.retry import CLOSED, CallOptions, Deadline, can_resume, typed_error
from recalld.errors import CancelledError, RecalldError

T = TypeVar("T")


class _Executor:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._closed = False

    def check_open(self) -> None:
        if self._closed:
            raise CancelledError(CLOSED)

    def error(self, failure: grpc.RpcError) -> RecalldError:
        self.check_open()
        return typed_error(failure, self.endpoint.address)


def _advance(steps: Steps[T], outcome: Any) -> Call[Any] | Reader[Any] | StopIteration:
    try:
        return steps.throw(outcome) if isinstance(outcome, RecalldError) else steps.send(outcome)
    except StopIteration as end:
        return end


class BlockingExecutor(_Executor):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self.stubs = Stubs(endpoint.open(single_threaded=True))
        self._methods = methods_by_request(self.stubs)
        # grpcio leaks about 15 KB for a single-threaded stream that is cancelled. Streams that a
        # caller may stop reading therefore use a second channel, which connects on first use.
        self._stream_stubs = Stubs(endpoint.open(single_threaded=False))
        self._stream_methods = methods_by_request(self._stream_stubs)

    def close(self) -> None:
        self._closed = True
        self.stubs.channel.close()
        self._stream_stubs.channel.close()

    def run(self, work: Call[T] | Steps[T], options: CallOptions) -> T:
        if not isinstance(work, Call):
            return self._run_steps(work, options)
        deadline = Deadline(options)
        try:
            return self._attempt(work, deadline, options)
        except RecalldError as error:
            unreported = [error]

        # tenacity costs about 0.1 ms for each call, so it takes over only after a failure.
        def attempt() -> T:
            if unreported:
                raise unreported.pop()
            return self._attempt(work, deadline, options)

        result: T = Retrying(**deadline.retry_policy())(attempt)
        return result

    def _attempt(self, call: Call[T], deadline: Deadline, options: CallOptions) -> T:
        self.check_open()
        method, streams = self._methods[type(call.request)]
        try:
            reply = method(call.request, timeout=deadline.time_left(), metadata=options.metadata)
            return call.decode(list(reply) if streams else reply)
        except grpc.RpcError as failure:
            raise self.error(failure) from None

    def read(self, reader: Reader[T], options: CallOptions) -> Generator[T, None, None]:
        deadline = Deadline(options, reader.has_deadline)
        while True:
            retrying = Retrying(**deadline.retry_policy())
            items, batches = retrying(self._start_reading, reader, deadline, options)
            with closing(batches):
                while items is not None:
                    yield from items
                    deadline = Deadline(options, reader.has_deadline)
                    try:
                        items = next(batches, None)
                    except RecalldError as error:
                        if not can_resume(error, options):
                            raise
                        break
            if items is None and (last := reader.finish()) is not None:
                yield from last
                return

    def _start_reading(
        self, reader: Reader[T], deadline: Deadline, options: CallOptions
    ) -> tuple[Sequence[T] | None, Generator[Sequence[T], None, None]]:
        """One attempt: the first batch that is new, or None if there is none, and the others."""
        batches = self._new_batches(reader, deadline, options)
        return next(batches, None), batches

    def _new_batches(
        self, reader: Reader[T], deadline: Deadline, options: CallOptions
    ) -> Generator[Sequence[T], None, None]:
        """The items of each reply to one request, but for replies that were read before."""
        self.check_open()
        request = reader.next_request()
        method, streams = self._methods[type(request)]
        arguments = {"timeout": deadline.time_left(), "metadata": options.metadata}
        try:
            if not streams:
                yield reader.feed(method(request, **arguments))
                return
            stream = self._stream_methods[type(request)][0](request, **arguments)
            try:
                for reply in stream:
                    position = reader.position
                    items = reader.feed(reply)
                    if reader.position != position:
                        yield items
            finally:
                stream.cancel()
        except grpc.RpcError as failure:
            raise self.error(failure) from None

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
        self, request: Message, deadline: Deadline, options: CallOptions
    ) -> tuple[Any, bool]:
        self._connect()
        method, streams = self._methods[type(request)]
        return method(request, timeout=deadline.time_left(), metadata=options.metadata), streams

    async def run(self, work: Call[T] | Steps[T], options: CallOptions) -> T:
        if not isinstance(work, Call):
            return await self._run_steps(work, options)
        deadline = Deadline(options)
        try:
            return await self._attempt(work, deadline, options)
        except RecalldError as error:
            unreported = [error]

        async def attempt() -> T:
            if unreported:
                raise unreported.pop()
            return await self._attempt(work, deadline, options)

        return await AsyncRetrying(**deadline.retry_policy())(attempt)

    async def _attempt(self, call: Call[T], deadline: Deadline, options: CallOptions) -> T:
        try:
            rpc, streams = self._start(call.request, deadline, options)
            return call.decode([batch async for batch in rpc] if streams else await rpc)
        except grpc.RpcError as failure:
            raise self.error(failure) from None

    async def read(self, reader: Reader[T], options: CallOptions) -> AsyncGenerator[T, None]:
        deadline = Deadline(options, reader.has_deadline)
        while True:
            retrying = AsyncRetrying(**deadline.retry_policy())
            started: Any = await retrying(self._start_reading, reader, deadline, options)
            items, batches = started
            async with aclosing(batches):
                while items is not None:
                    for item in items:
                        yield item
                    deadline = Deadline(options, reader.has_deadline)
                    try:
                        items = await anext(batches, None)
                    except RecalldError as error:
                        if not can_resume(error, options):
                            raise
                        break
            if items is None and (last := reader.finish()) is not None:
                for item in last:
                    yield item
                return

    async def _start_reading(
        self, reader: Reader[T], deadline: Deadline, options: CallOptions
    ) -> tuple[Sequence[T] | None, AsyncGenerator[Sequence[T], None]]:
        batches = self._new_batches(reader, deadline, options)
        return await anext(batches, None), batches

    async def _new_batches(
        self, reader: Reader[T], deadline: Deadline, options: CallOptions
    ) -> AsyncGenerator[Sequence[T], None]:
        rpc, streams = self._start(reader.next_request(), deadline, options)
        try:
            if not streams:
                yield reader.feed(await rpc)
                return
            async for reply in rpc:
                position = reader.position
                items = reader.feed(reply)
                if reader.position != position:
                    yield items
        except grpc.RpcError as failure:
            raise self.error(failure) from None
        finally:
            rpc.cancel()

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
