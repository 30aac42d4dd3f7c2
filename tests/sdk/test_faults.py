"""Both clients on a network that fails."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import grpc
import pytest

import recalld
from tests.sdk.clients import Awaited, exchange
from tests.support.servers import START_TIMEOUT, Server

MEGABYTE = 1_000_000


def write_large_turns(client):
    """Ten megabytes: several batches, and turns that each span more than one."""
    bulk = "x" * MEGABYTE  # As a payload, which the server needn't analyse or embed.
    for turn in "ab":
        messages = [recalld.Message("assistant", f"{turn}{n}", payload=bulk) for n in range(5)]
        client.push_turn("s1", messages)


def test_a_write_whose_reply_is_lost_is_stored_once(proxied, proxy):
    for write, check in [
        (lambda: proxied.remember("Once", id="m1"), lambda r: (r.created, r.revision) == (True, 1)),
        (lambda: proxied.push_turn("s1", exchange("a")), lambda r: r.created),
        (lambda: proxied.ingest("s1", exchange("b")), lambda r: len(r.ids) == 2),
        (lambda: proxied.pop_message("s1"), lambda r: r.content == "re: b"),
        (lambda: proxied.forget("m1"), lambda r: r is True),
        (lambda: proxied.create_store("once"), lambda r: r.name == "once"),
    ]:
        proxy.drop_replies(2)
        assert check(write())
    assert proxy.faults == 12
    assert proxied.get_stats("s1").message_count == 3


def test_a_write_that_was_erased_before_its_retry_is_not_retried_again(client, proxied, proxy):
    proxied.remember("Secret", request_id="r")
    client.erase(whole_org=True)
    proxy.drop_replies()
    with pytest.raises(recalld.AbortedError) as caught:
        proxied.with_options(timeout=20, retry_timeout=3600).remember("Secret", request_id="r")
    assert "REQUEST_ERASED" in caught.value.reason
    assert client.count_active().count == 0


def test_a_key_whose_secret_is_lost_is_replaced(proxied, proxy):
    proxy.drop_replies()
    created = proxied.create_api_key("read")
    lost, kept = proxied.list_api_keys()
    assert created.secret and kept == created.key and lost.revoked_at


def test_calls_ride_out_an_outage(proxied, proxy):
    proxied.remember("Before")
    proxy.refuse()
    back = threading.Timer(1, proxy.resume)
    back.start()
    proxied.remember("During")
    back.join()
    assert proxied.count_active().count == 2


def test_retries_end_at_their_own_limit(proxied, proxy):
    proxy.refuse()
    with pytest.raises(recalld.UnavailableError, match=proxy.address):
        proxied.with_options(timeout=3600, retry_timeout=0.5).recall("x")


def test_retries_end_at_the_deadline(proxied, proxy):
    proxy.refuse()
    # The deadline may pass during the last attempt.
    with pytest.raises((recalld.UnavailableError, recalld.DeadlineExceededError)):
        proxied.with_options(timeout=0.5, retry_timeout=3600).recall("x")


def test_a_silent_server_meets_the_deadline(proxied, proxy):
    proxied.get_server_info()
    proxy.stall()
    for call in (lambda c: c.recall("x"), lambda c: list(c.hydrate("s1"))):
        with pytest.raises(recalld.DeadlineExceededError):
            call(proxied.with_options(timeout=0.2))


def test_broken_recalls_and_lists_give_each_item_once(proxied, proxy):
    ids = [r.id for r in proxied.batch_remember([f"note {n}" for n in range(9)])]
    proxy.drop_replies()
    assert sorted(hit.memory.id for hit in proxied.recall("note")) == sorted(ids)
    proxy.drop_replies(after=1)
    assert [memory.id for memory in proxied.list_memories(page_size=2)] == ids
    assert proxy.faults == 2


def test_broken_streams_resume(client, proxied, proxy, org):
    write_large_turns(client)
    turns, records = list(client.hydrate("s1")), list(client.export_records(whole_org=True))
    assert [len(turn.messages) for turn in turns] == [5, 5]
    proxy.cut_after(int(4.5 * MEGABYTE))
    assert list(proxied.hydrate("s1", max_turns=2)) == turns
    proxy.cut_after(int(4.5 * MEGABYTE))
    assert list(proxied.export_records(whole_org=True)) == records
    copy = proxied.with_options(org_id=f"{org}-copy")
    proxy.drop_replies(after=1)
    assert copy.import_records(records).skipped.messages == 10
    assert proxy.faults == 3


@pytest.mark.parametrize(
    "read", [lambda c: c.hydrate("s1"), lambda c: c.export_records(whole_org=True)]
)
def test_a_stream_does_not_resume_over_changed_data(client, proxied, proxy, read):
    client.push_turn("s1", exchange("first"))
    write_large_turns(client)
    proxy.cut_after(9 * MEGABYTE)
    items = read(proxied)
    next(items)
    client.clear_session("s1")
    with pytest.raises(recalld.AbortedError) as caught:
        list(items)
    assert caught.value.reason == "ERROR_REASON_CHANGED_DURING_READ"


def test_a_slow_reader_outlives_the_timeout(client):
    client.push_turn("s1", exchange("first"))
    write_large_turns(client)
    turns = client.with_options(timeout=2).hydrate("s1")
    next(turns)
    time.sleep(2.1)
    assert [len(turn.messages) for turn in turns] == [5, 5]


@pytest.fixture(scope="module")
def limited_server(database_url):
    with closing(Server("--org-rate", 5, "--org-burst", 1, database_url=database_url)) as server:
        yield server.start()


def test_rate_limiting_is_waited_out(limited_server, connect):
    client = connect(limited_server.address)
    with pytest.raises(recalld.ResourceExhaustedError) as caught:
        for _ in range(100):
            client.with_options(retry_timeout=0).count_active()
    assert caught.value.reason == "ERROR_REASON_RATE_LIMITED" and caught.value.retry_after
    assert [client.remember(f"note {n}").created for n in range(3)] == [True] * 3


def test_writes_ride_out_a_restart(start_server, org):
    server = start_server()
    restart = threading.Thread(target=lambda: (server.kill(), server.start()))
    patient = {"org_id": org, "timeout": START_TIMEOUT, "retry_timeout": START_TIMEOUT}
    writing = threading.Barrier(2, action=restart.start, timeout=60)

    def write(client, session_id):
        with closing(client):
            client.push_turn(session_id, exchange("0"))
            writing.wait()
            pushed = 1
            while restart.is_alive():
                client.push_turn(session_id, exchange(str(pushed)))
                pushed += 1
            stored = [int(turn.messages[0].content) for turn in client.hydrate(session_id)]
        assert stored == list(range(pushed))

    with asyncio.Runner() as runner, ThreadPoolExecutor() as pool:
        blocking = pool.submit(write, recalld.Client(server.address, **patient), "s1")
        write(Awaited(recalld.AsyncClient(server.address, **patient), runner), "s2")
        blocking.result()


@pytest.mark.parametrize(
    ("code", "message", "retried"),
    [
        ("CANCELLED", "CANCELLED", True),
        ("INTERNAL", "Received RST_STREAM with error code 2", True),
        ("UNKNOWN", "Stream removed (Data frame with END_STREAM flag received)", True),
        ("UNKNOWN", "Something else", False),
    ],
)
def test_a_stream_that_a_proxy_cuts_off_is_retried(code, message, retried):
    seen = []

    def forget(request, context):
        seen.append(request)
        if len(seen) == 1:
            context.abort(grpc.StatusCode[code], message)
        return b""

    methods = {"Forget": grpc.unary_unary_rpc_method_handler(forget)}
    service = grpc.method_handlers_generic_handler("recalld.v1.MemoryStoreService", methods)
    with ThreadPoolExecutor(1) as threads:
        server = grpc.server(threads, [service])
        address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start()
        with recalld.Client(address) as client, suppress(recalld.RecalldError):
            client.forget("m1")
        server.stop(None).wait()
    assert seen == [seen[0]] * (1 + retried)
