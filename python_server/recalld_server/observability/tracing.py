"""An OpenTelemetry span for each call, inside the caller's trace."""

from collections.abc import Iterable
from typing import Any

from google.rpc import code_pb2
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.propagate import extract
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode

from recalld_server.observability.logs import trace_id

_SERVER_FAULTS = (code_pb2.INTERNAL, code_pb2.UNAVAILABLE, code_pb2.DEADLINE_EXCEEDED)


class Tracing:
    def __init__(self, endpoint: str) -> None:
        resource = Resource.create()
        if str(resource.attributes.get("service.name")).startswith("unknown_service"):
            resource = resource.merge(Resource({"service.name": "recalld"}))
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        exporter = OTLPSpanExporter(endpoint=endpoint, timeout=3)
        self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("recalld")

    def start(self, name: str, system: str, metadata: Iterable[Any]) -> Span:
        service, method = name.split("/")
        headers = {key: value for key, value in metadata if isinstance(value, str)}
        attributes = {"rpc.system": system, "rpc.service": service, "rpc.method": method}
        span = self._tracer.start_span(name, extract(headers), SpanKind.SERVER, attributes)
        trace_id.set(f"{span.get_span_context().trace_id:032x}")
        return span

    def end(self, span: Span, code: int) -> None:
        span.set_attribute("rpc.grpc.status_code", code)
        if code in _SERVER_FAULTS:
            span.set_status(StatusCode.ERROR)
        span.end()

    def close(self) -> None:
        self._provider.shutdown()
