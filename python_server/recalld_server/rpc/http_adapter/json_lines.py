"""Streams as JSON Lines, for clients such as curl: a translation to and from Connect's frames."""

import json
import struct
import zlib
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

from connectrpc.code import Code
from connectrpc.errors import ConnectError
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recalld_server.rpc.http_adapter.errors import HTTP_STATUSES

JSON_LINES = "application/jsonl"
MEDIA_TYPES = ("application/json", JSON_LINES, "application/x-ndjson")
_FRAME_HEAD = struct.Struct(">BI")
_END_OF_STREAM = 2
_CHUNK_BYTES = 64 * 1024


async def serve_json_lines(
    connect: ASGIApp, request: Request, send: Send, *, client_streams: bool, limit: int
) -> None:
    """Of a request and its reply, the side that streams is JSON Lines and the other is JSON."""
    scope: Scope = {**request.scope, "headers": list(request.headers.raw)}
    headers = MutableHeaders(scope=scope)
    headers["content-type"] = "application/connect+json"
    del headers["connect-accept-encoding"]
    reply = _Reply(send, "application/json" if client_streams else JSON_LINES)
    async with aclosing(_events(request, client_streams, limit)) as events:
        await connect(scope, _receiver(events), reply.send)


def _receiver(events: AsyncIterator[Message]) -> Receive:
    async def receive() -> Message:
        return await anext(events)

    return receive


async def _events(request: Request, by_line: bool, limit: int) -> AsyncGenerator[Message]:
    try:
        async for message in _messages(_decompressed(request), by_line, limit):
            frame = _FRAME_HEAD.pack(0, len(message)) + message
            yield {"type": "http.request", "body": frame, "more_body": True}
    except ClientDisconnect:
        yield {"type": "http.disconnect"}
    yield {"type": "http.request"}
    while True:
        yield await request.receive()


async def _messages(
    chunks: AsyncIterator[bytes], by_line: bool, limit: int
) -> AsyncIterator[bytearray]:
    message = bytearray()
    async for chunk in chunks:
        for position, piece in enumerate(chunk.split(b"\n") if by_line else [chunk]):
            if position:
                if message.strip():
                    yield message
                message = bytearray()
            message += piece
            if len(message) > limit:
                problem = f"message is larger than configured max {limit}"
                raise ConnectError(Code.RESOURCE_EXHAUSTED, problem)
    if message.strip() or not by_line:
        yield message


async def _decompressed(request: Request) -> AsyncIterator[bytes]:
    """In small chunks, so that a limit can stop a body that expands a thousandfold."""
    encoding = request.headers.get("content-encoding") or "identity"
    if encoding == "identity":
        async for chunk in request.stream():
            yield chunk
        return
    if encoding != "gzip":
        problem = f"unknown compression: {encoding!r}: supported encodings are gzip"
        raise ConnectError(Code.UNIMPLEMENTED, problem)
    member = zlib.decompressobj(wbits=31)
    async for chunk in request.stream():
        while chunk:
            member = zlib.decompressobj(wbits=31) if member.eof else member
            try:
                yield member.decompress(chunk, _CHUNK_BYTES)
            except zlib.error as error:
                raise ConnectError(Code.INVALID_ARGUMENT, f"decompress: {error}") from None
            chunk = member.unused_data if member.eof else member.unconsumed_tail
    if not member.eof:
        raise ConnectError(Code.INVALID_ARGUMENT, "decompress: the body is cut short")


class _Reply:
    """Holds the headers until the first frame, so that an early failure has an HTTP status."""

    def __init__(self, send: Send, media_type: str) -> None:
        self._send, self._media_type = send, media_type
        self._start: Message | None = None
        self._framed = False
        self._pending = bytearray()

    async def send(self, event: Message) -> None:
        if event["type"] == "http.response.start":
            self._framed = event["status"] == 200
        if not self._framed:
            await self._send(event)
        elif event["type"] == "http.response.start":
            self._start = event
        else:
            self._pending += event["body"]
            await self._write_frames()

    async def _write_frames(self) -> None:
        while len(self._pending) >= _FRAME_HEAD.size:
            flags, size = _FRAME_HEAD.unpack_from(self._pending)
            if len(self._pending) < (end := _FRAME_HEAD.size + size):
                return
            data = bytes(self._pending[_FRAME_HEAD.size : end])
            del self._pending[:end]
            await (self._end(data) if flags & _END_OF_STREAM else self._write_line(data))

    async def _write_line(self, line: bytes) -> None:
        await self._begin(200, self._media_type)
        await self._send({"type": "http.response.body", "body": line + b"\n", "more_body": True})

    async def _end(self, trailer: bytes) -> None:
        last = b""
        if error := json.loads(trailer).get("error"):
            shown = error if self._start else {"error": error}
            last = json.dumps(shown, ensure_ascii=False).encode() + b"\n"
            await self._begin(HTTP_STATUSES.get(error["code"], 500), "application/json")
        await self._send({"type": "http.response.body", "body": last})

    async def _begin(self, status: int, media_type: str) -> None:
        if start := self._start:
            self._start = None
            headers = MutableHeaders(scope=start)
            headers["content-type"] = media_type
            del headers["connect-content-encoding"]
            await self._send({**start, "status": status})
