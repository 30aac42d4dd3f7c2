"""An OpenTelemetry span for each call, inside the caller's trace."""

from collections.abc import Iterable
from typing import Any

from google.rpc import code_pb2

from recalld_server.observability.logs import trace_id
from recalld_server.settings import Settings

_SERVER_FAULTS = (code_pb2.INTERNAL, code_pb2.UNAVAILABLE, code_pb2.DEADLINE_EXCEEDED)


class CallSpan:
    def __init__(self, span: Any) -> None:
        self._span = span
        trace_id.set(f"{span.get_span_context().trace_id:032x}")

    def end(self, code: int) -> None:
        from opentelemetry.trace import StatusCode

        self._span.set_attribute("rpc.grpc.status_code", code)
        if code in _SERVER_FAULTS:
            self._span.set_status(StatusCode.ERROR)
        self._span.end()


class Tracing:
    """The SDK is imported only when traces are wanted, since it is slow to load."""

    def __init__(self, endpoint: str) -> None:
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        resource = Resource.create()
        if str(resource.attributes.get("service.name")).startswith("unknown_service"):
            resource = resource.merge(Resource({"service.name": "recalld"}))
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        exporter = OTLPSpanExporter(endpoint=endpoint, timeout=3)
        self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("recalld")

    def start(self, name: str, system: str, metadata: Iterable[Any]) -> CallSpan:
        from opentelemetry.propagate import extract
        from opentelemetry.trace import SpanKind

        service, method = name.split("/")
        headers = {key: value for key, value in metadata if isinstance(value, str)}
        attributes = {"rpc.system": system, "rpc.service": service, "rpc.method": method}
        return CallSpan(
            self._tracer.start_span(name, extract(headers), SpanKind.SERVER, attributes)
        )

    def close(self) -> None:
        self._provider.shutdown()


def open_tracing(settings: Settings) -> Tracing | None:
    return Tracing(settings.otlp_endpoint) if settings.otlp_endpoint else None
