"""What happens around every call: admission, the key, tenancy, errors and measurement.

Handlers are built from the descriptors, so no RPC can be served without all of it.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from recalld.v1.admin_pb2 import KeyRole
from recalld_server.admin.keys import ApiKeys, unauthenticated
from recalld_server.errors import check_limit, invalid
from recalld_server.observability.metrics import Metrics
from recalld_server.observability.tracing import Tracing
from recalld_server.requests.caller import ANYONE, Caller, bind_request, denied
from recalld_server.rpc.admission import Admission
from recalld_server.rpc.endpoints import Endpoint
from recalld_server.rpc.statuses import to_status
from recalld_server.settings import Settings

Context = grpc.aio.ServicerContext[bytes, bytes]


@dataclass(slots=True)
class Gate:
    """What all methods share."""

    settings: Settings
    admission: Admission
    metrics: Metrics
    tracing: Tracing | None
    # None with auth off.
    keys: ApiKeys | None


class Method:
    def __init__(self, descriptor: MethodDescriptor, endpoint: Endpoint, gate: Gate) -> None:
        self._descriptor = descriptor
        self._name = f"{descriptor.containing_service.full_name}/{descriptor.name}"
        self._request_type = GetMessageClass(descriptor.input_type)
        self._endpoint = endpoint
        self._gate = gate

    @property
    def handler(self) -> "grpc.RpcMethodHandler[bytes, bytes]":
        """Takes bytes, because grpcio answers UNKNOWN when its own parsing fails."""
        if self._descriptor.client_streaming:
            return grpc.stream_unary_rpc_method_handler(self._guarded(self._take_stream))
        serve = self._give_stream if self._descriptor.server_streaming else self._answer
        return grpc.unary_unary_rpc_method_handler(self._guarded(serve))

    def _guarded(
        self, serve: Callable[[Any, Context, Caller], Awaitable[bytes | None]]
    ) -> Callable[[Any, Context], Awaitable[bytes | None]]:
        gate, admission = self._gate, self._gate.admission
        uploads = self._descriptor.client_streaming

        async def call(data: Any, context: Context) -> bytes | None:
            started, code = time.perf_counter(), grpc.StatusCode.OK
            span = gate.tracing and gate.tracing.start(self._name, context.invocation_metadata())
            size = 0 if uploads else len(data)
            admission.in_flight += 1
            admission.bytes_in_flight += size
            try:
                held = admission.pacer.arrive(started, admission.in_flight)
                admission.check_load(size)
                if held:
                    await admission.pacer.wait()
                return await serve(data, context, await self._caller(context))
            except asyncio.CancelledError:
                code = _why_cancelled(context)
                raise
            except Exception as error:
                if context.done():
                    # Writing to a client that has gone is no fault of the server's.
                    code = _why_cancelled(context)
                    return None
                code, message, trailers = to_status(error, self._name)
            finally:
                admission.in_flight -= 1
                admission.bytes_in_flight -= size
                gate.metrics.observe_call(self._name, code, time.perf_counter() - started)
                if span:
                    span.end(code)
            return await context.abort(code, message, trailers)

        return call

    async def _answer(self, data: bytes, context: Context, caller: Caller) -> bytes:
        reply: Message = await self._handle(self._request(data, caller), caller)
        return reply.SerializeToString()

    async def _give_stream(self, data: bytes, context: Context, caller: Caller) -> bytes:
        """Returns the last batch, which grpcio then sends with the status in one step, not three.

        Every stream has a batch, and on the wire this is no different from any other stream.
        """
        async with aclosing(self._handle(self._request(data, caller), caller)) as replies:
            batch: bytes = (await anext(replies)).SerializeToString()
            async for reply in replies:
                await context.write(batch)
                batch = reply.SerializeToString()
                # A slow reader must not outlast the revocation of its key.
                await self._caller(context)
        return batch

    async def _take_stream(
        self, stream: AsyncIterator[bytes], context: Context, caller: Caller
    ) -> bytes:
        async def requests() -> AsyncIterator[Message]:
            first = True
            async for data in stream:
                yield self._request(data, await self._caller(context), charged=first)
                first = False

        reply: Message = await self._handle(requests(), caller)
        return reply.SerializeToString()

    def _handle(self, request: Any, caller: Caller) -> Any:
        handler = self._endpoint.handler
        return handler(request, caller) if self._endpoint.with_caller else handler(request)

    async def _caller(self, context: Context) -> Caller:
        if self._gate.keys is None:
            return ANYONE
        sent = [
            value for key, value in context.invocation_metadata() or () if key == "authorization"
        ]
        scheme, _, secret = str(sent[0]).partition(" ") if len(sent) == 1 else ("", "", "")
        if scheme.lower() != "bearer":
            raise unauthenticated("this server needs an API key")
        caller, endpoint = await self._gate.keys.authenticate(secret.strip()), self._endpoint
        if caller.role < endpoint.role:
            needed = KeyRole.Name(endpoint.role).removeprefix("KEY_ROLE_").lower()
            raise denied(f"{self._descriptor.name} needs an API key with the {needed} role")
        if endpoint.org_wide and caller.user_id:
            raise denied(f"{self._descriptor.name} needs an API key that is not bound to a user")
        return caller

    def _request(self, data: bytes, caller: Caller, *, charged: bool = True) -> Message:
        check_limit("the request", len(data), self._gate.settings.max_request_bytes, "bytes")
        try:
            request: Message = self._request_type.FromString(data)
        except DecodeError:
            problem = "must be well-formed protobuf, with UTF-8 text and metadata of limited depth"
            raise invalid("the request", problem) from None
        org = bind_request(request, caller)
        if charged:
            self._gate.admission.check_rate(org)
        return request


def _why_cancelled(context: Context) -> grpc.StatusCode:
    remaining = context.time_remaining()
    late = remaining is not None and remaining <= 0.005
    return grpc.StatusCode.DEADLINE_EXCEEDED if late else grpc.StatusCode.CANCELLED
