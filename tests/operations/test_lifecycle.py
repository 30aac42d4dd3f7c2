"""Health, draining, connection age and worker processes."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from psycopg.conninfo import make_conninfo

from tests.operations.support import (
    health,
    held_writes,
    link_to,
    metric,
    outcome,
    start_remembering,
    until_waiting,
    worker_pids,
)
from tests.support.api import Api, refused
from tests.support.http import HttpApi
from tests.support.servers import HTTP, Server, eventually, free_port, is_taken

STATUS = health_pb2.HealthCheckResponse


def probes(server):
    with HttpApi(server.http_url) as web:
        return [web.http.get(path).status_code for path in ("/healthz", "/readyz")]


def start_remembering_over_http(server, scope):
    def remember():
        with HttpApi(server.http_url) as web:
            return web.Remember(scope=scope | {"user_id": "web"}, memory={"content": "By HTTP"})

    thread = ThreadPoolExecutor(1)
    future = thread.submit(remember)
    thread.shutdown(wait=False)
    return future


def test_without_its_database_a_server_is_alive_but_not_ready(start_server, own_database, scope):
    with link_to(own_database) as link:
        url = make_conninfo(own_database, host="127.0.0.1", port=link.port)
        server = start_server(*HTTP, "--pool-timeout", 0.3, database_url=url)
        api, ready_names = server.api, ["", "readiness", "recalld.v1.MemoryStoreService"]
        assert {health(api, name) for name in [*ready_names, "liveness"]} == {"SERVING"}
        assert probes(server) == [200, 200]
        link.refuse()
        eventually(lambda: {health(api, name) for name in ready_names} == {"NOT_SERVING"})
        assert health(api, "liveness") == "SERVING"
        assert probes(server) == [200, 503]
        with refused("UNAVAILABLE", "DATABASE_UNAVAILABLE"):
            api.CountActive(scope=scope)
        link.resume()
        eventually(lambda: health(api, "readiness") == "SERVING")
        eventually(lambda: outcome(api.CountActive, scope=scope) == "OK")
        assert server.stop() == 0


def test_sigterm_finishes_calls_but_does_not_wait_for_a_watch(start_server, own_database, scope):
    flags = "--drain-delay", 5, "--drain-timeout", 600
    server = start_server(*HTTP, *flags, database_url=own_database)
    api = server.api
    watch = health_pb2_grpc.HealthStub(api.channel).Watch(health_pb2.HealthCheckRequest())
    assert next(watch).status == STATUS.SERVING
    with held_writes(own_database):
        call = start_remembering(api, scope)
        web_call = start_remembering_over_http(server, scope)
        until_waiting(own_database, 2)
        server.process.terminate()
        assert next(watch).status == STATUS.NOT_SERVING
        assert probes(server) == [200, 503]
        assert health(api, "liveness") == "SERVING"
        eventually(lambda: outcome(api.GetServerInfo) == "UNAVAILABLE")
        with pytest.raises(subprocess.TimeoutExpired):
            server.process.wait(0.6)
    assert outcome(call.result) == outcome(web_call.result) == "OK"
    assert server.process.wait(30) == 0
    assert outcome(list, watch) == "UNAVAILABLE"
    assert '"level": "error"' not in server.log


def test_a_call_that_outlasts_the_drain_is_stopped(start_server, own_database, scope):
    server = start_server(*HTTP, "--drain-timeout", 0.2, database_url=own_database)
    with held_writes(own_database):
        call = start_remembering(server.api, scope)
        web_call = start_remembering_over_http(server, scope)
        until_waiting(own_database, 2)
        server.process.terminate()
        assert server.process.wait(20) == 0
        assert outcome(call.result) == outcome(web_call.result) == "UNAVAILABLE"
        until_waiting(own_database, 0)


def test_old_connections_are_closed_without_failing_calls(start_server, own_database, scope):
    api = start_server("--max-connection-age", 0.5, database_url=own_database).api
    states = []
    with held_writes(own_database):
        call = start_remembering(api, scope)
        until_waiting(own_database, 1)
        api.channel.subscribe(states.append)
        eventually(lambda: grpc.ChannelConnectivity.IDLE in states)
        api.channel.unsubscribe(states.append)
        assert api.CountActive(scope=scope).count == 0
    call.result()
    assert api.CountActive(scope=scope).count == 1


def until_both_serve(server, port):
    def both_served():
        with Api(server.address) as api:
            outcome(api.GetServerInfo)
        return all(
            is_taken(p) and metric(p, "recalld_call_seconds_count") for p in (port, port + 1)
        )

    eventually(both_served, timeout=60)


def until_both_serve_http(server, port):
    def both_served():
        with HttpApi(server.http_url) as web:
            web.GetSummarizerInfo()
        method = "recalld.v1.SummarizerService/GetSummarizerInfo"
        return all(metric(p, "recalld_call_seconds_count", method=method) for p in (port, port + 1))

    eventually(both_served, timeout=60)


def test_workers_all_serve_are_replaced_and_stop_with_their_parent(start_server):
    port = free_port()
    server = start_server(*HTTP, "--workers", 2, "--metrics-listen", f"127.0.0.1:{port}")
    until_both_serve(server, port)
    until_both_serve_http(server, port)
    os.kill(worker_pids(server)[0], signal.SIGKILL)
    eventually(lambda: len(worker_pids(server)) == 3)
    until_both_serve(server, port)
    assert "exit code -9" in server.log
    assert server.stop() == 0
    for pid in worker_pids(server):
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_workers_stop_when_their_parent_is_killed(start_server):
    server = start_server("--workers", 2)
    server.kill()
    eventually(lambda: not is_taken(int(server.address.split(":")[1])))


def test_a_worker_that_cannot_start_stops_the_server(empty_database):
    flags = "--workers", 2, "--no-auto-migrate"
    with closing(Server(*flags, database_url=empty_database)) as server:
        assert server.launch().process.wait(100) == 1
        assert "run `recalld migrate`" in server.log
        assert "Traceback" not in server.log
