"""The state of an app, a user and a session."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.operations.support import make_key
from tests.sessions.talk import MIB, chat, listed, named, setting, state_of, user
from tests.support.api import Api, refused

EXACT = {
    "big": "123456789012345678901234567890",
    "none": "null",
    "fraction": "1.10e400",
    "text": '"\\u0000 \\ud83d 迁移"',
    "nested": ' {"b": 1,  "a": [null, {}]}\n',
    "": "0",
    'user:"odd",\\key': "true",
}


def in_each(values):
    return {"app": values, "user": values, "session": values}


def update(api, session, **states):
    api.UpdateState(session=session, state_update=setting(**states))


def test_values_come_back_byte_for_byte(api, session):
    api.UpdateState(session=session, state_update=setting(app=EXACT, user=EXACT, session=EXACT))
    assert state_of(api, session) == {"app": EXACT, "user": EXACT, "session": EXACT}
    api.UpdateState(session=session, state_update={"user": {"delete_keys": list(EXACT)}})
    assert state_of(api, session) == {"app": EXACT, "session": EXACT}


def test_who_shares_each_state(api, session):
    app, own = {"a": "1"}, {"a": "2"}
    api.UpdateState(session=session, state_update=setting(app=app, user=own, session={"a": "3"}))
    for other, seen in [
        ({"session_id": "s2"}, {"app": app, "user": own}),
        ({"session_id": ""}, {"app": app, "user": own}),
        ({"user_id": "u2"}, {"app": app}),
        ({"user_id": ""}, {"app": app}),
        ({"app_name": "other"}, {}),
        ({"org_id": session["org_id"] + "-2"}, {}),
    ]:
        assert state_of(api, session | other) == seen
    update(api, named(session, "s2"), user=own)
    assert listed(api, session, include_empty=True) == ["s1"]


def test_an_update_merges_top_level_keys(api, session):
    update(api, session, user={"a": '{"x": 1}', "b": "2", "c": "3"})
    change = {"set_json": {"a": '{"y": 2}', "d": "null"}, "delete_keys": ["b", "unknown"]}
    api.UpdateState(session=session, state_update={"user": change})
    assert state_of(api, session) == {"user": {"a": '{"y": 2}', "c": "3", "d": "null"}}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        *(({"set_json": {"a": text}}, "INVALID_FIELD") for text in ("", "word", "NaN", "1 2")),
        ({"set_json": {"a": '"\0"'}}, "INVALID_FIELD"),
        ({"set_json": {"a\0": "1"}}, "INVALID_FIELD"),
        ({"delete_keys": ["a\0"]}, "INVALID_FIELD"),
        ({"set_json": {"a": "1"}, "delete_keys": ["a"]}, "INVALID_FIELD"),
        ({"set_json": {"a" * 257: "1"}}, "LIMIT_EXCEEDED"),
        ({"set_json": {"a": "1" * MIB}}, "LIMIT_EXCEEDED"),
        ({"set_json": {str(n): "1" for n in range(10_001)}}, "LIMIT_EXCEEDED"),
    ],
)
def test_a_bad_change_stores_nothing(api, session, change, reason):
    with refused("INVALID_ARGUMENT", reason, "state_update.session"):
        api.Ingest(
            session=session,
            messages=chat(1),
            state_update=setting(app={"a": "1"}) | {"session": change},
        )
    assert not (state_of(api, session) or listed(api, session, include_empty=True))


@pytest.mark.parametrize("level", ["user", "session"])
def test_a_state_needs_its_owner(api, session, level):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", f"session.{level}_id"):
        api.UpdateState(
            session=session | {f"{level}_id": ""}, state_update=setting(**{level: {"a": "1"}})
        )


def test_the_limit_is_on_the_merged_state_and_refuses_the_append_too(api, session):
    half = "1" * (MIB // 2)
    update(api, session, user={"a": half})
    turn = {"messages": chat(2)}
    with refused("INVALID_ARGUMENT", "LIMIT_EXCEEDED", MIB):
        api.PushTurn(
            session=session, turn=turn, state_update=setting(app={"a": "1"}, user={"b": half})
        )
    assert (api.messages(session), state_of(api, session)) == ([], {"user": {"a": half}})
    change = {"set_json": {"b": half}, "delete_keys": ["a"]}
    api.PushTurn(session=session, turn=turn, state_update={"user": change})
    assert state_of(api, session) == {"user": {"b": half}}


@pytest.mark.parametrize(
    ("rpc", "fields"),
    [
        ("PushTurn", {"turn": {"id": "t", "messages": [user("Hi")]}}),
        ("PushTurn", {"turn": {"messages": [user("Hi")]}, "request_id": "r"}),
        ("Ingest", {"messages": [user("Hi")], "request_id": "r"}),
        ("Ingest", {"request_id": "r"}),
        ("UpdateState", {"request_id": "r"}),
    ],
)
def test_a_repeated_write_applies_its_update_once(api, session, rpc, fields):
    first, second = (in_each({"n": n}) for n in "12")
    api.Ingest(session=session, messages=chat(2))
    getattr(api, rpc)(session=session, state_update=setting(**first), **fields)
    assert state_of(api, session) == first
    api.UpdateState(session=session, state_update=setting(**second))
    getattr(api, rpc)(session=session, state_update=setting(**first), **fields)
    assert state_of(api, session) == second


def test_racing_appends_lose_no_key(api, session):
    def write(n):
        own, values = session | {"user_id": ["", "u1", "u2", "u3"][n % 4]}, {f"k{n}": "1"}
        api.Ingest(session=own, messages=chat(1), state_update=setting(app=values, session=values))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(48)))
    state = state_of(api, session)
    assert (len(state["app"]), len(state["session"]), len(api.messages(session))) == (48, 12, 12)


def test_clear_deletes_the_sessions_state_only_on_request(api, session):
    states = in_each({"a": "1"})
    api.Ingest(session=session, messages=chat(2), state_update=setting(**states))
    api.Clear(session=session)
    assert state_of(api, session) == states
    api.Clear(session=session, delete_state=True)
    assert set(state_of(api, session)) == {"app", "user"}


def test_a_users_key_only_reads_the_apps_state(start_server, database_url, org, session):
    address = start_server("--auth", "keys").address
    with Api(address, key=make_key(database_url, org, "write").secret) as api:
        update(api, session, app={"a": "1"})
    with Api(address, key=make_key(database_url, org, "admin", "u1").secret) as api:
        for change in ({"set_json": {"a": "2"}}, {"delete_keys": ["a"]}):
            for rpc, fields in [
                ("UpdateState", {}),
                ("Ingest", {}),
                ("PushTurn", {"turn": {"messages": chat(1)}}),
            ]:
                with refused("PERMISSION_DENIED", "PERMISSION_DENIED"):
                    getattr(api, rpc)(session=session, state_update={"app": change}, **fields)
        update(api, session | {"user_id": ""}, app={}, user={"b": "2"})
        assert state_of(api, session) == {"app": {"a": "1"}, "user": {"b": "2"}}
        api.Erase()
        assert state_of(api, session) == {"app": {"a": "1"}}
