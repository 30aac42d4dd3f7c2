"""Server reflection. grpcio serves v1alpha only; v1 is the same protocol under another name."""

from collections.abc import Sequence

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, text_format
from grpc_reflection.v1alpha import reflection, reflection_pb2

_V1 = "grpc.reflection.v1.ServerReflection"


def add_reflection(server: grpc.aio.Server, services: Sequence[str]) -> None:
    _describe_v1()
    servicer = reflection.aio.ReflectionServicer([*services, _V1, reflection.SERVICE_NAME])
    method = grpc.stream_stream_rpc_method_handler(
        servicer.ServerReflectionInfo,
        reflection_pb2.ServerReflectionRequest.FromString,
        reflection_pb2.ServerReflectionResponse.SerializeToString,
    )
    server.add_generic_rpc_handlers(
        [
            grpc.method_handlers_generic_handler(name, {"ServerReflectionInfo": method})
            for name in (_V1, reflection.SERVICE_NAME)
        ]
    )


def _describe_v1() -> None:
    """Clients ask for the descriptor of each service that is listed, this one included."""
    pool = descriptor_pool.Default()
    try:
        pool.FindServiceByName(_V1)
    except KeyError:
        alpha = descriptor_pb2.FileDescriptorProto.FromString(
            reflection_pb2.DESCRIPTOR.serialized_pb
        )
        renamed = text_format.MessageToString(alpha).replace("v1alpha", "v1")
        pool.Add(text_format.Parse(renamed, descriptor_pb2.FileDescriptorProto()))
