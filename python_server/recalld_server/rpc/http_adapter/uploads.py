"""Bounds the request bodies that are still arriving, which the gate has not seen yet."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from connectrpc.code import Code
from connectrpc.errors import ConnectError
from starlette.requests import Request
from starlette.types import Message, Receive

from recalld.v1 import errors_pb2 as reasons
from recalld_server.errors import CallError
from recalld_server.rpc.gate import Gate
from recalld_server.rpc.http_adapter.errors import connect_error
from recalld_server.rpc.statuses import to_status
from recalld_server.settings import KIB, MIB, Settings

_SMALL_BODY = 64 * KIB


class Uploads:
    def __init__(self, settings: Settings, gate: Gate) -> None:
        self._settings, self._gate = settings, gate
        self._bytes = 0

    @contextmanager
    def watch(self, request: Request) -> Iterator[Receive]:
        """The request's `receive`, which raises a `ConnectError` if the body is refused."""
        size, is_complete = 0, False

        async def receive() -> Message:
            nonlocal size, is_complete
            if is_complete:
                return await request.receive()
            event = await self._next_event(request)
            before, added = size, len(event.get("body", b""))
            size += added
            self._bytes += added
            if is_complete := not event.get("more_body"):
                self._bytes -= size
            elif size > _SMALL_BODY:
                await self._check_large(request, size, is_new=before <= _SMALL_BODY)
            return event

        try:
            yield receive
        finally:
            self._bytes -= 0 if is_complete else size

    async def _next_event(self, request: Request) -> Message:
        try:
            async with asyncio.timeout(seconds := 60.0):
                return await request.receive()
        except TimeoutError:
            problem = f"no more of the request arrived for {seconds:g} seconds"
            raise ConnectError(Code.DEADLINE_EXCEEDED, problem) from None

    async def _check_large(self, request: Request, size: int, *, is_new: bool) -> None:
        """Only a caller with a key may take up the room. A body that is alone always fits."""
        most = self._settings.max_calls_mb
        try:
            if is_new:
                await self._gate.identify(request.headers.items())
            if self._bytes > max(most * MIB, size + _SMALL_BODY):
                problem = f"the server is receiving {most} MiB of requests, and takes no more"
                raise CallError(reasons.ERROR_REASON_OVERLOADED, problem, retry_after=0.1)
        except CallError as error:
            raise connect_error(to_status(error, request.url.path)) from None
