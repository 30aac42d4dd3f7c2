"""Passes a gRPC call to the gate, and the gate's reply or status back."""

from collections.abc import Iterable
from typing import Any

import grpc
from google.rpc import code_pb2

from recalld_server.rpc.binary import Binary
from recalld_server.rpc.gate import Call, Gate
from recalld_server.rpc.methods import Method
from recalld_server.rpc.statuses import retry_milliseconds

Context = grpc.aio.ServicerContext[bytes, bytes]


class GrpcTransport(Binary):
    system = "grpc"

    def __init__(self, context: Context) -> None:
        self._context = context
        self.client_left, self.seconds_left = context.done, context.time_remaining

    def headers(self) -> Iterable[Any]:
        return self._context.invocation_metadata() or ()

    async def send(self, data: bytes) -> None:
        await self._context.write(data)


def method_handler(method: Method, gate: Gate) -> "grpc.RpcMethodHandler[bytes, bytes]":
    """The handler takes bytes, because grpcio answers UNKNOWN when its own parsing fails."""

    async def handle(body: Any, context: Context) -> bytes | None:
        await gate.serve(call := Call(method, GrpcTransport(context), body))
        if (status := call.failure) and not context.done():
            trailers: list[tuple[str, str | bytes]] = []
            trailers.append(("grpc-status-details-bin", status.SerializeToString()))
            if (delay := retry_milliseconds(status)) is not None:
                trailers.append(("grpc-retry-pushback-ms", str(delay)))
            code = grpc.StatusCode[code_pb2.Code.Name(status.code)]
            await context.abort(code, status.message, tuple(trailers))
        return call.reply

    async def handle_stream(body: bytes, context: Context) -> None:
        if (last := await handle(body, context)) is not None:
            await context.write(last)

    if method.descriptor.server_streaming:
        return grpc.unary_stream_rpc_method_handler(handle_stream)
    if method.descriptor.client_streaming:
        return grpc.stream_unary_rpc_method_handler(handle)
    return grpc.unary_unary_rpc_method_handler(handle)
