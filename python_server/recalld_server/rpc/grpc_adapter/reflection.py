"""Server reflection. grpcio serves v1alpha only; v1 is the same protocol under another name."""

from collections.abc import Sequence

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, text_format
from grpc_reflection.v1alpha import reflection, reflection_pb2

_V1 = "grpc.reflection.v1.ServerReflection"

# Clients ask for the descriptor of each service that is listed, this one included.
_alpha = descriptor_pb2.FileDescriptorProto.FromString(reflection_pb2.DESCRIPTOR.serialized_pb)
_renamed = text_format.MessageToString(_alpha).replace("v1alpha", "v1")
descriptor_pool.Default().Add(text_format.Parse(_renamed, descriptor_pb2.FileDescriptorProto()))


def add_reflection(server: grpc.aio.Server, services: Sequence[str]) -> None:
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
