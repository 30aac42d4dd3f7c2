"""Runs calls, readers and steps: on the caller's thread, or on an event loop.

Retrying and resuming are written once, as coroutines. With the blocking executor they never
suspend, so `run_now` runs them without a loop.
"""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Generator, Sequence
from contextlib import closing
from functools import partial
from typing import Any, Generic, TypeVar, cast

import grpc

from recalld._transport.calls import Call, Reader, Steps
from recalld._transport.channel import Endpoint, Stubs, methods_by_request
from recalld._transport.retry import CLOSED, CallOptions, Deadline, can_resume, typed_error
from recalld._transport.throttle import Throttle
from recalld.errors import CancelledError, DeadlineExceededError, RecalldError

T = TypeVar("T")

# A busy event loop hears few outcomes from grpcio, however many calls it starts. Without a bound
# it may never hear that the server is refusing them. A server takes 512 by default.
_MOST_CALLS = 1024


def run_now(work: Coroutine[Any, Any, T]) -> T:
    try:
        work.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    raise AssertionError("a blocking call was suspended")


class Executor(ABC):
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._closed = False
        self._throttle = Throttle()

    @abstractmethod
    def method(self, kind: type, *, may_cancel: bool = False) -> tuple[Any, bool]:
        """The RPC that takes this kind of request, and whether its reply is a stream."""

    @abstractmethod
    async def whole_reply(self, rpc: Any, streams: bool) -> Any:
        """The reply, or the list of a stream's batches."""

    @abstractmethod
    async def next_reply(self, stream: Any) -> Any:
        """None at the stream's end."""

    @abstractmethod
    async def _sleep(self, seconds: float) -> None: ...

    def check_open(self) -> None:
        if self._closed:
            raise CancelledError(CLOSED)

    def error(self, failure: grpc.RpcError) -> RecalldError:
        self.check_open()
        return typed_error(failure, self.endpoint.address)

    async def send(self, kind: type, request: Any, deadline: Deadline, options: CallOptions) -> Any:
        """One attempt."""
        method, streams = self.method(kind)
        sender = options.org_id, options.metadata
        self._throttle.check(sender)
        try:
            rpc = method(request, timeout=deadline.time_left(), metadata=options.metadata)
            reply = await self.whole_reply(rpc, streams)
        except grpc.RpcError as failure:
            self._throttle.note(sender, error := self.error(failure))
            raise error from None
        self._throttle.note(sender, None)
        return reply

    async def retried(self, attempt: Callable[[], Awaitable[T]], deadline: Deadline) -> T:
        while True:
            try:
                return await attempt()
            except RecalldError as error:
                if (pause := deadline.pause_after(error)) is None:
                    raise
            await self._sleep(pause)

    async def run(self, work: Call[T] | Steps[T], options: CallOptions) -> T:
        if isinstance(work, Call):
            request, deadline = work.request, Deadline(options, work.has_deadline)
            attempt = partial(self.send, type(request), request, deadline, options)
            return work.decode(await self.retried(attempt, deadline))
        outcome: Any = None
        while True:
            try:
                failed = isinstance(outcome, RecalldError)
                step = work.throw(outcome) if failed else work.send(outcome)
            except StopIteration as end:
                return cast(T, end.value)
            try:
                if isinstance(step, Call):
                    outcome = await self.run(step, options)
                else:
                    outcome = await self._read_all(step, options)
            except RecalldError as error:
                outcome = error

    async def _read_all(self, reader: Reader[T], options: CallOptions) -> list[T]:
        items: list[T] = []
        with closing(_Reading(self, reader, options)) as reading:
            while not reading.is_done:
                items += await reading.next_items()
        return items


class _Reading(Generic[T]):
    """A reader's RPCs, one after another. One that breaks off is followed by one for the rest."""

    def __init__(self, executor: Executor, reader: Reader[T], options: CallOptions) -> None:
        self._executor, self._reader, self._options = executor, reader, options
        self._stream: Any = None
        self.is_done = False

    async def next_items(self) -> Sequence[T]:
        deadline = Deadline(self._options, self._reader.has_deadline)
        if self._stream is not None:
            try:
                return await self._new_items()
            except RecalldError as error:
                if not can_resume(error, self._options):
                    raise
        return await self._executor.retried(partial(self._start, deadline), deadline)

    def close(self) -> None:
        if self._stream is not None:
            self._stream.cancel()
            self._stream = None

    async def _start(self, deadline: Deadline) -> Sequence[T]:
        self.close()
        request, options = self._reader.next_request(), self._options
        method, streams = self._executor.method(type(request), may_cancel=True)
        if not streams:
            page = await self._executor.send(type(request), request, deadline, options)
            return [*self._reader.feed(page), *self._finish()]
        self._stream = method(request, timeout=deadline.time_left(), metadata=options.metadata)
        return await self._new_items()

    async def _new_items(self) -> Sequence[T]:
        """Passes over replies that were read before."""
        try:
            while (reply := await self._executor.next_reply(self._stream)) is not None:
                position = self._reader.position
                items = self._reader.feed(reply)
                if self._reader.position != position:
                    return items
        except grpc.RpcError as failure:
            raise self._executor.error(failure) from None
        return self._finish()

    def _finish(self) -> Sequence[T]:
        self.close()
        last = self._reader.finish()
        self.is_done = last is not None
        return last or ()


class BlockingExecutor(Executor):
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

    def read(self, reader: Reader[T], options: CallOptions) -> Generator[T, None, None]:
        with closing(_Reading(self, reader, options)) as reading:
            while not reading.is_done:
                yield from run_now(reading.next_items())

    def method(self, kind: type, *, may_cancel: bool = False) -> tuple[Any, bool]:
        self.check_open()
        return (self._stream_methods if may_cancel else self._methods)[kind]

    async def whole_reply(self, rpc: Any, streams: bool) -> Any:
        return list(rpc) if streams else rpc

    async def next_reply(self, stream: Any) -> Any:
        return next(stream, None)

    async def _sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class AsyncExecutor(Executor):
    _loop: asyncio.AbstractEventLoop | None = None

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
            self._places = asyncio.Semaphore(_MOST_CALLS)
            self._loop = loop

    async def send(self, kind: type, request: Any, deadline: Deadline, options: CallOptions) -> Any:
        self._connect()
        try:
            async with asyncio.timeout(deadline.time_left() if self._places.locked() else None):
                await self._places.acquire()
        except TimeoutError:
            problem = f"the call was not sent, since the client had {_MOST_CALLS} others under way"
            raise DeadlineExceededError(problem) from None
        try:
            return await super().send(kind, request, deadline, options)
        finally:
            self._places.release()

    async def close(self) -> None:
        self._closed = True
        if self._loop is not None:
            await self._stubs.channel.close()

    async def read(self, reader: Reader[T], options: CallOptions) -> AsyncGenerator[T, None]:
        with closing(_Reading(self, reader, options)) as reading:
            while not reading.is_done:
                for item in await reading.next_items():
                    yield item

    def method(self, kind: type, *, may_cancel: bool = False) -> tuple[Any, bool]:
        self._connect()
        return self._methods[kind]

    async def whole_reply(self, rpc: Any, streams: bool) -> Any:
        return [batch async for batch in rpc] if streams else await rpc

    async def next_reply(self, stream: Any) -> Any:
        return await anext(aiter(stream), None)

    async def _sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
