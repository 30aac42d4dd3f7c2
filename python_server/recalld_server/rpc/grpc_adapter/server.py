"""The gRPC server: its services, health, and a graceful stop."""

import asyncio
import logging
import time
from collections.abc import Callable

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from recalld_server.app import App
from recalld_server.db.probe import watch_database
from recalld_server.rpc.admission import Admission
from recalld_server.rpc.gate import Gate
from recalld_server.rpc.grpc_adapter.calls import method_handler
from recalld_server.rpc.grpc_adapter.listening import cannot_listen, server_credentials
from recalld_server.rpc.grpc_adapter.reflection import add_reflection
from recalld_server.rpc.servicers import SERVICERS, SERVICES
from recalld_server.runtime.background import cancel_all
from recalld_server.settings import Settings

log = logging.getLogger(__name__)

LIVENESS = "liveness"
_READINESS_NAMES = ["", "readiness", *(service.full_name for service in SERVICES)]
_STATUS = health_pb2.HealthCheckResponse
# Time for calls that were sent before the GOAWAY arrived.
_QUIET_SECONDS = 0.3


def _options(settings: Settings) -> list[tuple[str, int]]:
    options = [
        # On by default, which would let a second server share the port unnoticed.
        ("grpc.so_reuseport", int(settings.workers > 1)),
        # With headroom, so that a request just over the limit gets our message and not gRPC's.
        ("grpc.max_receive_message_length", min(2 * settings.max_request_bytes, 2**31 - 1)),
        ("grpc.keepalive_time_ms", int(settings.keepalive * 1000)),
        ("grpc.keepalive_timeout_ms", 20_000),
        ("grpc.keepalive_permit_without_calls", 1),
        ("grpc.http2.min_ping_interval_without_data_ms", 5000),
        ("grpc.http2.max_pings_without_data", 0),
    ]
    if settings.max_connection_age:
        options.append(("grpc.max_connection_age_ms", int(settings.max_connection_age * 1000)))
    return options


async def serve(app: App, stop: asyncio.Event, on_serving: Callable[[], None], worker: int) -> None:
    """Serves until `stop` is set, and then drains."""
    settings, gate = app.settings, Gate(app)
    server = grpc.aio.server(options=_options(settings))
    for servicer in SERVICERS:
        methods = {m.descriptor.name: method_handler(m, gate) for m in servicer(app).methods()}
        server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(servicer.descriptor.full_name, methods)]
        )
    checks = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    add_reflection(server, [*(service.full_name for service in SERVICES), health.SERVICE_NAME])

    async def report(ready: bool) -> None:
        status = _STATUS.SERVING if ready and not stop.is_set() else _STATUS.NOT_SERVING
        for name in _READINESS_NAMES:
            await checks.set(name, status)

    await checks.set(LIVENESS, _STATUS.SERVING)
    await report(True)
    _bind(server, settings)
    async with gate.metrics.serving(worker):
        await server.start()
        probe = asyncio.create_task(watch_database(app.db.url, report))
        on_serving()
        await stop.wait()
        log.info("draining")
        await report(False)
        await asyncio.sleep(settings.drain_delay)
        await _drain(server, gate.admission, settings.drain_timeout)
        await cancel_all([probe])
    if gate.tracing:
        gate.tracing.close()


def _bind(server: grpc.aio.Server, settings: Settings) -> None:
    credentials = server_credentials(settings)
    try:
        if credentials:
            server.add_secure_port(settings.listen, credentials)
        else:
            server.add_insecure_port(settings.listen)
    except RuntimeError as error:
        raise cannot_listen(settings.listen) from error


async def _drain(server: grpc.aio.Server, admission: Admission, timeout: float) -> None:
    """Waits for our own calls only: a health watch never ends by itself."""
    stopping = asyncio.create_task(server.stop(timeout))
    busy_at = time.monotonic()
    while not stopping.done() and time.monotonic() - busy_at < _QUIET_SECONDS:
        await asyncio.sleep(0.02)
        busy_at = time.monotonic() if admission.in_flight else busy_at
    await server.stop(0)
    await stopping
