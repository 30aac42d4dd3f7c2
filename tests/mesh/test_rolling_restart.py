"""Two replicas behind HAProxy, restarted in turn while SDK clients write and read."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import recalld
from tests.operations.support import metric
from tests.support.servers import eventually, free_port

CONFIGURATION = Path(__file__).parents[2] / "deploy" / "haproxy.cfg"
CLIENTS = 4


def write_and_read(client, user, done):
    """Neither write is idempotent by itself, so a doubled one shows. Returns how many it made."""
    number = 0
    while not done.is_set():
        client.ingest("s1", [recalld.Message("user", str(number))], user_id=user)
        assert client.remember(f"Count {number}", id="m1", user_id=user).revision == number + 1
        assert client.recall("count", user_id=user)[0].memory.content == f"Count {number}"
        number += 1
    return number


@pytest.mark.timeout(400)
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["drained", "killed"])
def test_no_call_fails_and_no_write_is_lost_or_doubled(start_server, start_program, org, how):
    ports = free_port(), free_port()
    replicas = [start_server("--metrics-listen", f"127.0.0.1:{port}") for port in ports]
    address = f"127.0.0.1:{(proxy_port := free_port())}"
    addresses = {"REPLICA_A": replicas[0].address, "REPLICA_B": replicas[1].address}
    start_program(
        "haproxy", "-f", CONFIGURATION, port=proxy_port, env={"PROXY_LISTEN": address, **addresses}
    )
    users, done = [f"u{number}" for number in range(CLIENTS)], threading.Event()

    def until_serving(port):
        eventually(
            lambda: (
                any(load.done() for load in loads)
                or metric(port, "recalld_call_seconds_count", code="OK") > 50
            ),
            timeout=60,
        )

    with recalld.Client(address, org_id=org) as client, ThreadPoolExecutor(CLIENTS) as threads:
        loads = [threads.submit(write_and_read, client, user, done) for user in users]
        try:
            for replica, port in zip(replicas, ports, strict=True):
                until_serving(port)
                assert replica.stop(how) == (0 if how == signal.SIGTERM else -how)
                replica.start()
                until_serving(port)
        finally:
            done.set()
        for user, load in zip(users, loads, strict=True):
            count = load.result()
            turns = client.hydrate("s1", user_id=user)
            stored = [message.content for turn in turns for message in turn.messages]
            assert stored == [str(number) for number in range(count)]
            assert client.get_memory("m1", user_id=user).revision == count > 0
