"""What the server refuses under load, and that it stops work that nobody waits for."""

import asyncio
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from google.rpc.error_details_pb2 import RetryInfo

import recalld
from tests.operations.support import held_writes, metric, outcome, start_remembering, until_waiting
from tests.support.api import detail, refused, request_type
from tests.support.servers import eventually, free_port


@pytest.fixture(scope="module")
def narrow(start_for_module):
    return start_for_module("--max-calls", 4, "--max-calls-mb", 1)


@pytest.fixture(scope="module")
def roomy(start_for_module):
    return start_for_module("--max-calls", 100)


def advised_pause(error):
    seconds = detail(error, RetryInfo).retry_delay.ToTimedelta().total_seconds()
    pushback = int(dict(error.trailing_metadata())["grpc-retry-pushback-ms"])
    assert seconds > 0
    assert pushback == pytest.approx(seconds * 1000, abs=1)
    return seconds


def test_calls_beyond_the_bound_are_refused_until_there_is_room(narrow, own_database, scope):
    api = narrow.api
    with held_writes(own_database):
        calls = [start_remembering(api, scope | {"user_id": f"u{n}"}) for n in range(4)]
        until_waiting(own_database, 4)
        with refused("UNAVAILABLE", "OVERLOADED", "4 calls") as caught:
            api.ListStores(org_id=scope["org_id"])
        advised_pause(caught.value)
        api.GetServerInfo()
    assert [outcome(call.result) for call in calls] == ["OK"] * 4
    api.ListStores(org_id=scope["org_id"])


def test_the_sdk_holds_back_a_flood_of_one_org_only(narrow, own_database, scope, monkeypatch):
    now = 0
    monkeypatch.setattr("recalld._transport.throttle.monotonic", lambda: now)
    api, org = narrow.api, scope["org_id"]
    with recalld.Client(narrow.address, org_id=org, retry_timeout=0) as client:
        with held_writes(own_database):
            calls = [start_remembering(api, scope | {"user_id": f"u{n}"}) for n in range(4)]
            until_waiting(own_database, 4)
            for _ in range(40):
                with pytest.raises(recalld.UnavailableError, match="4 calls"):
                    client.count_active()
        assert [outcome(call.result) for call in calls] == ["OK"] * 4
        # The server has room again, so only the client can be refusing.
        with pytest.raises(recalld.UnavailableError, match="4 calls") as caught:
            client.count_active()
        assert caught.value.retry_after and caught.value.reason == "ERROR_REASON_OVERLOADED"
        assert client.with_options(org_id=f"{org}-2").count_active().count == 0
        now = 2
        assert client.count_active().store_count == 4


def test_an_async_clients_further_calls_wait_in_the_client(
    narrow, own_database, scope, monkeypatch
):
    monkeypatch.setattr("recalld._transport.executors._MOST_CALLS", 4)

    async def main():
        options = {"org_id": scope["org_id"], "retry_timeout": 0}
        async with recalld.AsyncClient(narrow.address, **options) as client:
            with held_writes(own_database):
                writes = (client.remember("A fact", user_id=f"u{n}") for n in range(8))
                calls = asyncio.gather(*writes)
                await asyncio.to_thread(until_waiting, own_database, 4)
                with pytest.raises(recalld.DeadlineExceededError, match="was not sent"):
                    await client.with_options(timeout=0.1).count_active()
            # The server takes four calls at once, and would have refused the others.
            await calls
            assert (await client.count_active()).store_count == 8

    asyncio.run(main())


def test_large_requests_are_bounded_in_bytes(narrow, own_database, scope):
    api, bulk = narrow.api, [{"text": "x" * 700_000}]
    with held_writes(own_database):
        first = start_remembering(api, scope, parts=bulk)
        until_waiting(own_database, 1)
        with refused("UNAVAILABLE", "OVERLOADED", "1 MiB"):
            start_remembering(api, scope, parts=bulk).result()
        api.GetServerInfo()
    first.result()
    # Alone, even a request above the bound is served.
    api.Remember(
        scope=scope, memory={"content": "Big", "parts": bulk, "payload_json": "1" * 700_000}
    )


def test_the_queue_for_a_connection_is_bounded(start_server, empty_database, scope):
    flags = "--pool-size", 2, "--pool-queue", 3, "--pool-timeout", 60
    api = start_server(*flags, database_url=empty_database).api
    with held_writes(empty_database):
        calls = [start_remembering(api, scope, f"Fact {n}") for n in range(10)]
        eventually(lambda: sum(call.done() for call in calls) >= 5)
        for call in [call for call in calls if call.done()]:
            with refused("UNAVAILABLE", "OVERLOADED", "waiting for the database") as caught:
                call.result()
            advised_pause(caught.value)
    served = [outcome(call.result) for call in calls].count("OK")
    assert api.CountActive(scope=scope).count == served > 0


def test_each_org_has_a_rate_of_its_own(start_server, org):
    server = start_server("--org-rate", 1, "--org-burst", 3)
    with refused("RESOURCE_EXHAUSTED", "RATE_LIMITED", "1 calls a second") as caught:
        for served in range(100):  # noqa: B007
            server.api.ListStores(org_id=org)
    assert served >= 3
    server.api.ListStores(org_id=f"{org}-2")
    time.sleep(advised_pause(caught.value) + 0.01)
    server.api.ListStores(org_id=org)
    with recalld.Client(server.address, org_id=org) as client:
        assert client.remember("The SDK waits as it is told").created


def slow_on_the_loop(api, scope):
    """Makes a call that costs the event loop far more than it costs to send."""
    api.BatchRemember(scope=scope, memories=[{"content": f"Trip {n}"} for n in range(200)])
    request = request_type("Recall")(scope=scope, query="trip", limit=200)
    list(api.start("Recall", request))
    return lambda: api.start("Recall", request)


def test_calls_that_queue_for_the_event_loop_count_as_in_flight(roomy, scope):
    start = slow_on_the_loop(roomy.api, scope)
    statuses = Counter(outcome(list, call) for call in [start() for _ in range(800)])
    assert set(statuses) == {"OK", "UNAVAILABLE"}
    assert outcome(list, start()) == "OK"


def test_clients_within_the_bound_are_never_refused(roomy, scope):
    start = slow_on_the_loop(roomy.api, scope)
    with ThreadPoolExecutor(32) as clients:
        assert set(clients.map(lambda _: outcome(list, start()), range(200))) == {"OK"}
    assert {outcome(list, call) for call in [start() for _ in range(100)]} == {"OK"}


def test_refusals_are_counted_and_logged_without_a_line_for_each(start_server, org):
    port = free_port()
    flags = "--org-rate", 0.001, "--org-burst", 1, "--metrics-listen", f"127.0.0.1:{port}"
    server = start_server(*flags)
    statuses = Counter(outcome(server.api.ListStores, org_id=org) for _ in range(51))
    assert statuses == {"OK": 1, "RESOURCE_EXHAUSTED": 50}
    assert metric(port, "recalld_calls_refused_total", bound="rate") == 50
    assert "calls refused, by bound: rate 1" in server.log
    assert server.log.count("calls refused") < 5


@pytest.mark.parametrize("ending", ["deadline", "cancel"])
def test_a_call_that_ends_stops_its_sql(narrow, own_database, scope, ending):
    narrow.api.Remember(scope=scope, memory={"content": "The only one"})
    with held_writes(own_database):
        call = start_remembering(narrow.api, scope, timeout=5 if ending == "deadline" else 60)
        until_waiting(own_database, 1)
        if ending == "cancel":
            call.cancel()
        else:
            assert outcome(call.result) == "DEADLINE_EXCEEDED"
        until_waiting(own_database, 0)
    assert narrow.api.CountActive(scope=scope).count == 1
