"""PushTurn, Ingest, PopMessage, Clear and ListSessions."""

import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from recalld_server.providers.tokens import estimate_tokens
from tests.sessions.talk import (
    FOLD_ALL,
    MIB,
    PROVIDERS,
    assert_lossless,
    assistant,
    calls,
    chat,
    compact,
    contents,
    ids,
    ingest,
    push,
    result,
    turns,
    user,
)
from tests.support.api import refused
from tests.support.databases import sql


def test_a_turn_gets_an_id_a_time_and_token_counts(api, session):
    given = assistant("Hello", token_count=77, timestamp={"seconds": 5, "nanos": 123456789})
    reply = push(api, session, user("Hi there", name="Ada"), given, invocation_id="run")
    (turn,) = turns(api, session)
    first, second = turn.messages
    assert reply.created and uuid.UUID(turn.id).version == 7
    assert (turn.id, turn.invocation_id, ids(turn.messages)) == (reply.turn_id, "run", reply.ids)
    assert (first.name, first.token_count, first.session_id) == (
        "Ada",
        estimate_tokens("Hi there"),
        "s1",
    )
    assert abs(first.timestamp.seconds - time.time()) < 120
    assert (second.token_count, second.timestamp.ToNanoseconds()) == (77, 5_123_456_789)


def test_text_and_payloads_come_back_exactly(api, session):
    large = '{ "n": 9007199254740993,\n "n": 1e400 }'
    lone = '{"role":"user","content":"x\\ud83d"}'
    given = [{"role": "tool", "content": "a\0b"}, user("n", payload_json=large)]
    ingest(api, session, [*given, {"payload_json": lone}, {"payload_json": "[1]"}])
    assert [(m.role, m.content, m.payload_json) for m in api.messages(session)] == [
        ("tool", "a\0b", ""),
        ("user", "n", large),
        ("user", "x\ufffd", lone),
        ("", "", "[1]"),
    ]


def test_order_never_depends_on_the_clock(manual, session):
    given = [m | {"timestamp": {"seconds": 1000}} for m in chat(500)]
    given += [user("Dated earlier", timestamp={"seconds": 1})]
    ingest(manual, session, given)
    compact(manual, session, leaf_chunk=50, threshold=5)
    assert contents(manual.messages(session)) == [message["content"] for message in given]
    assert_lossless(manual, session)


@pytest.mark.parametrize("shape", PROVIDERS)
@pytest.mark.parametrize("at_once", [True, False])
def test_only_a_user_message_that_is_no_result_opens_a_turn(api, session, shape, at_once):
    given = [{"role": "system", "content": "Be brief."}, user("Weather?"), *calls(shape, "sky")]
    given += [result(shape, "sky", "Rain"), assistant("It rains."), user("Thanks")]
    for batch in [given] if at_once else [[message] for message in given]:
        api.Ingest(session=session, messages=batch, invocation_id="run")
    stored = turns(api, session)
    assert [(len(t.messages), t.invocation_id) for t in stored] == [(n, "run") for n in (1, 4, 1)]
    _, call, answer, _ = stored[1].messages
    assert call.role == "assistant" and "sky" in call.content and "Rain" in answer.content


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        ({"content": "Whose?"}, "role"),
        (user("x", name="a\0"), "name"),
        (user("x", name="a" * 257), "name"),
        (user("é" * (MIB // 2) + "x"), "content"),
        (user("x", payload_json="{"), "payload_json"),
        (user("x", payload_json=json.dumps("x" * (8 * MIB))), "payload_json"),
        (user("x", token_count=-1), "token_count"),
        (user("x", timestamp={"seconds": 2**60}), "timestamp"),
        (user("x", depth=1), "depth"),
        (user("x", embedding=[1.0]), "embedding"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_refuses_its_whole_batch(api, session, bad, field):
    with refused("INVALID_ARGUMENT", None, f"messages[1].{field}"):
        ingest(api, session, [user("Fine"), bad])
    with refused("INVALID_ARGUMENT", None, f"turn.messages[1].{field}"):
        push(api, session, user("Fine"), bad)
    assert api.GetStats(session=session).epoch == 0


def test_a_write_needs_its_session_and_a_turn_its_messages(api, session):
    ingest(api, session, chat(2))
    unnamed = session | {"session_id": ""}
    for write in (api.Clear, api.PopMessage, api.Compact, api.Ingest, api.PushTurn):
        with refused("INVALID_ARGUMENT", "INVALID_FIELD", "session.session_id"):
            write(session=unnamed)
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "turn.messages"):
        push(api, session)
    with refused("INVALID_ARGUMENT", "LIMIT_EXCEEDED", 1000, 1001):
        api.Ingest(session=session, messages=chat(1001))
    assert not api.Ingest(session=session).ids
    assert len(api.messages(session)) == 2


def test_a_turn_is_stored_once_under_its_id(api, manual, session):
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda a: push(a, session, *chat(2), id="t"), [api, manual] * 3))
    assert sum(reply.created for reply in replies) == 1
    ingest(api, session, [assistant("And more."), user("Next")])
    compact(api, session, **FOLD_ALL, leaf_chunk=2)
    replies.append(push(api, session, *chat(2), id="t"))
    assert {tuple(reply.ids) for reply in replies} == {(1, 2)}
    with refused("ALREADY_EXISTS", "TURN_ID_TAKEN"):
        push(api, session, user("Something else"), id="t")
    assert len(api.messages(session)) == 4
    assert push(api, session | {"session_id": "s2"}, *chat(2), id="t").created
    api.Clear(session=session)
    assert push(api, session, *chat(2), id="t").created


@pytest.mark.parametrize(
    ("rpc", "body"),
    [
        ("PushTurn", {"turn": {"messages": chat(2)}}),
        ("Ingest", {"messages": chat(2)}),
        ("Ingest", {"messages": [result("chat", "never made", "Late")]}),
        ("PopMessage", {}),
        ("Clear", {}),
        ("Compact", {"policy": FOLD_ALL | {"leaf_chunk": 2}}),
    ],
)
def test_a_repeated_request_gets_the_first_result(api, manual, session, rpc, body):
    ingest(api, session, chat(4))
    first = getattr(api, rpc)(session=session, request_id="r", **body)
    ingest(api, session, chat(4, start=4))
    before = api.messages(session), api.context_entries(session)
    assert getattr(manual, rpc)(session=session, request_id="r", **body) == first
    assert (api.messages(session), api.context_entries(session)) == before
    with refused("INVALID_ARGUMENT", "REQUEST_ID_REUSED"):
        getattr(api, rpc)(session=session | {"session_id": "s2"}, request_id="r", **body)


def test_clear_leaves_no_text_anywhere(api, session, org, database_url):
    def tables_with_text():
        tables = "SELECT table_name FROM information_schema.columns WHERE column_name = 'org_id'"
        holds = "SELECT 1 FROM {} t WHERE org_id = %s AND t::text ~ %s"
        pattern = f"zanzibar|{b'zanzibar'.hex()}"
        names = sql(database_url, f"{tables} AND table_schema = 'public'")
        return {name for (name,) in names if sql(database_url, holds.format(name), (org, pattern))}

    request = {"messages": [user(f"I live in zanzibar, in house {n}.") for n in range(5)]}
    written = api.Ingest(session=session, request_id="write", **request)
    compact(api, session, **FOLD_ALL, leaf_chunk=2)
    api.PopMessage(session=session, request_id="pop")
    api.Flush(session=session)
    assert tables_with_text() == {"entries", "receipts", "profile_sentences"}
    cleared = api.Clear(session=session)
    assert (cleared.messages_deleted, cleared.summaries_deleted) == (4, 2)
    assert not tables_with_text()

    assert api.Ingest(session=session, request_id="write", **request) == written
    (newest,) = ingest(api, session, [user("Afresh")])
    assert newest > 7
    assert not api.PopMessage(session=session, request_id="pop").HasField("message")
    assert contents(api.messages(session)) == ["Afresh"]


def test_clear_touches_nothing_else(api, session, scope, org):
    others = [session | {field: f"{org}-other"} for field in session] + [session | {"user_id": ""}]
    for named in (session, *others):
        ingest(api, named, chat(4))
        compact(api, named, **FOLD_ALL, leaf_chunk=2)
    api.Remember(scope=scope, memory={"content": "Likes tea"})
    api.Clear(session=session)
    assert assert_lossless(api, session) == []
    assert all(len(assert_lossless(api, named)) == 2 for named in others)
    assert api.CountActive(scope=scope).count == 1


def test_pop_dissolves_only_the_summaries_over_its_message(api, session):
    assert not api.PopMessage(session=session).HasField("message")
    ingest(api, session, chat(8))
    compact(api, session, **FOLD_ALL, leaf_chunk=2, condensed_chunk=2)
    assert [entry.depth for entry in api.context_entries(session)] == [3]
    newest = api.messages(session)[-1]
    assert api.PopMessage(session=session).message == newest
    assert [entry.depth for entry in assert_lossless(api, session)] == [2, 1, 0]


def test_sessions_are_listed_once_each_while_others_are_written(api, session):
    owner = session | {"session_id": ""}
    names = [f"s{n}" for n in range(12, 0, -1)]
    for name in names:
        ingest(api, session | {"session_id": name}, chat(3))
    for elsewhere in ({"user_id": "u2"}, {"user_id": ""}, {"app_name": "other"}):
        ingest(api, session | elsewhere | {"session_id": "foreign"}, chat(1))
    api.Clear(session=session | {"session_id": names.pop()})

    page = api.ListSessions(session=owner)
    info = page.sessions[0]
    assert (len(page.sessions), info.message_count, info.turn_count) == (10, 3, 2)
    for name in (names[0], "new"):
        ingest(api, session | {"session_id": name}, chat(1))
    rest = api.ListSessions(session=owner, cursor=page.next_cursor)
    assert [i.session.session_id for i in (*page.sessions, *rest.sessions)] == [*names, "new"]
    assert not rest.next_cursor
    with refused("INVALID_ARGUMENT", "INVALID_CURSOR"):
        api.ListSessions(session=owner | {"user_id": "u2"}, cursor=page.next_cursor)
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "session_id"):
        api.ListSessions(session=session)


@pytest.mark.parametrize("then", ["nothing", "another turn", "compaction", "a pop"])
def test_a_turn_id_is_not_reused_for_a_longer_turn(api, session, then):
    push(api, session, *chat(2), id="t")
    if then == "another turn":
        push(api, session, *chat(3)[2:])
    elif then == "compaction":
        compact(api, session, **FOLD_ALL, leaf_chunk=2)
    elif then == "a pop":
        api.PopMessage(session=session)
    with refused("ALREADY_EXISTS", "TURN_ID_TAKEN"):
        push(api, session, *chat(3), id="t")


@pytest.mark.parametrize("order", [1, -1])
def test_an_empty_ingest_uses_up_its_request_id(api, session, order):
    first, second = [[], chat(1)][::order]
    api.Ingest(session=session, messages=first, request_id="r")
    with refused("INVALID_ARGUMENT", "REQUEST_ID_REUSED"):
        api.Ingest(session=session, messages=second, request_id="r")
