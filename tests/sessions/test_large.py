"""The largest data, read by clients with gRPC's default 4 MiB limit, and by slow ones."""

import json
from contextlib import ExitStack

import pytest

from tests.sessions.talk import FOLD_ALL, MIB, chat, compact, contents, ids, ingest, push, turns
from tests.support.api import Api, refused, request_type

HUGE = 2**31 - 1
# Keeps the client from buffering a whole stream that nobody reads.
SMALL_WINDOW = [("grpc.http2.bdp_probe", 0)]


def maximal(number):
    content = f"needle {number} ".ljust(MIB, "~")
    return {"role": "user", "content": content, "payload_json": json.dumps("x" * (MIB - 2))}


def test_a_maximal_turn_can_be_read_in_every_way(manual, session):
    given = [maximal(number) for number in range(5)]
    assert push(manual, session, *given).ByteSize() < 200
    pieces = turns(manual, session)
    assert [piece.continued for piece in pieces] == [False, True, True, True, True]
    assert len({piece.id for piece in pieces}) == 1
    stored = [message for piece in pieces for message in piece.messages]
    assert contents(stored) == [message["content"] for message in given]
    assert manual.context_entries(session) == stored
    assert len(manual.search(session, "needle")) == 5

    context = manual.GetContext(session=session, max_tokens=HUGE)
    assert context.text.count("needle") == 3 and context.text.endswith(stored[-1].content)
    assembled = manual.AssembleContext(session=session, query="needle", max_tokens=HUGE)
    assert assembled.history[-1].content == stored[-1].content

    compact(manual, session, **FOLD_ALL, leaf_chunk=5)
    (summary,) = manual.context_entries(session)
    assert manual.expand(session, summary.id) == stored
    assert manual.expand(session, summary.id, recursive=True) == stored
    assert manual.PopMessage(session=session).message == stored[-1]


def test_many_small_entries_with_the_longest_names_fit(manual, org):
    longest = "😀" * 256
    session = {"org_id": org, "app_name": longest, "user_id": longest, "session_id": longest}
    for number in range(2):
        messages = [{"role": longest, "name": longest, "content": "x"}] * 800
        push(manual, session, *messages, id=f"{number}{longest[1:]}", invocation_id=longest)
    assert ids(manual.messages(session)) == ids(manual.context_entries(session))
    assert manual.GetContext(session=session, max_tokens=HUGE).text.count("\nx") == 1600
    history = manual.AssembleContext(session=session, max_tokens=HUGE).history
    assert len(history) > 100 and history[-1].id == 1600


def store_bulk(api, session):
    bulk = {"role": "user", "content": "needle", "payload_json": json.dumps("x" * (MIB // 2))}
    for _ in range(2):
        ingest(api, session, [bulk] * 20)


def test_clients_that_stop_reading_hold_no_connection(start_server, session):
    server = start_server("--pool-size", 2, "--no-auto-compact")
    store_bulk(server.api, session)
    compact(server.api, session, **FOLD_ALL, leaf_chunk=21)
    reads = {
        "Hydrate": {},
        "GetContextEntries": {"max_tokens": HUGE},
        "Expand": {"id": 41, "recursive": True},
        "Search": {"query": "needle", "limit": 40},
    }
    with ExitStack() as stack:
        streams = []
        for name, fields in [*reads.items()] * 2:
            client = stack.enter_context(Api(server.address, options=SMALL_WINDOW))
            streams.append(client.start(name, request_type(name)(session=session, **fields)))
            next(streams[-1])
        assert len(ingest(server.api, session | {"session_id": "s2"}, chat(2))) == 2
        assert server.api.GetStats(session=session).message_count == 40
        assert all(len(list(stream)) > 5 for stream in streams)


@pytest.mark.parametrize(
    ("name", "fields"), [("Hydrate", {}), ("GetContextEntries", {"max_tokens": HUGE})]
)
def test_a_stream_cut_short_by_clear_does_not_pass_for_whole(server, session, name, fields):
    store_bulk(server.api, session)
    with Api(server.address, options=SMALL_WINDOW) as client:
        stream = client.start(name, request_type(name)(session=session, **fields))
        next(stream)
        server.api.Clear(session=session)
        with refused("ABORTED", "CHANGED_DURING_READ"):
            list(stream)
