"""Exits with 0 if the server in this container is ready. It does not speak TLS."""

import os
import sys

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

port = os.environ["RECALLD_LISTEN"].rpartition(":")[2]
no_proxy = [("grpc.enable_http_proxy", 0)]
with grpc.insecure_channel(f"127.0.0.1:{port}", no_proxy) as channel:
    check = HealthStub(channel).Check  # type: ignore[attr-defined]
    try:
        reply = check(HealthCheckRequest(service="readiness"), timeout=5)
    except grpc.RpcError as error:
        sys.exit(error.details())
sys.exit(reply.status != HealthCheckResponse.SERVING)
