"""UpdateSession and ListSessions."""

import pytest

from tests.sessions.talk import chat, ingest, listed, named, setting, state_of, user
from tests.support.api import refused

HOUR = {"seconds": 3600}


def test_unset_fields_stay(api, session):
    info = api.UpdateSession(
        session=session, title="Oslo\0", metadata={"a": [1]}, ttl=HOUR, skip_extraction=True
    ).info
    assert info.expires_at.ToMicroseconds() - info.updated_at.ToMicroseconds() == 3600 * 10**6
    ingest(api, session, chat(2))
    info = api.UpdateSession(session=session).info
    assert (info.title, list(info.metadata["a"]), info.ttl.seconds) == ("Oslo\0", [1], 3600)
    assert (info.skip_extraction, info.message_count, info.turn_count) == (True, 2, 1)
    assert api.GetStats(session=session).info == info
    assert list(api.ListSessions(session=named(session, "")).sessions) == [info]

    assert list(api.UpdateSession(session=session, metadata={"b": 2}).info.metadata) == ["b"]
    info = api.UpdateSession(
        session=session, title="", metadata={}, ttl={}, skip_extraction=False
    ).info
    assert not (info.title or len(info.metadata) or info.ttl.seconds or info.skip_extraction)
    assert not info.HasField("expires_at")


def test_an_empty_session_is_listed_on_request(api, session):
    assert not api.GetStats(session=session).HasField("info")
    api.UpdateSession(session=session)
    assert (listed(api, session), listed(api, session, include_empty=True)) == ([], ["s1"])
    assert api.Ingest(session=session, messages=[user("Hello")]).ids == [1]


def test_a_repeat_returns_the_first_result_even_after_a_clear(api, session):
    first = api.UpdateSession(session=session, title="One", request_id="r")
    api.UpdateSession(session=session, title="Two")
    api.Clear(session=session)
    assert api.UpdateSession(session=session, title="One", request_id="r") == first
    assert api.GetStats(session=session).info.title == "Two"


def test_clear_deletes_the_session_itself_on_request(api, session):
    api.UpdateSession(session=session, title="Secret", request_id="r")
    api.Ingest(session=session, messages=chat(4), state_update=setting(session={"a": "1"}))
    assert api.Clear(session=session, delete_session=True).messages_deleted == 4
    assert not api.UpdateSession(session=session, title="Secret", request_id="r").info.title
    assert not listed(api, session, include_empty=True)
    assert not state_of(api, session)
    assert api.Ingest(session=session, messages=chat(1)).ids == [5]


@pytest.mark.parametrize(
    ("fields", "reason", "field"),
    [
        ({"title": "x" * 1001}, "LIMIT_EXCEEDED", "title"),
        ({"metadata": {"a": "x" * 70_000}}, "LIMIT_EXCEEDED", "metadata"),
        ({"metadata": {"a": float("nan")}}, "INVALID_FIELD", "metadata"),
        ({"ttl": {"seconds": -1}}, "INVALID_FIELD", "ttl"),
        ({"ttl": {"nanos": -1}}, "INVALID_FIELD", "ttl"),
        ({"ttl": {"seconds": 10**15}}, "INVALID_FIELD", "ttl"),
    ],
)
def test_a_bad_update_makes_no_session(api, session, fields, reason, field):
    with refused("INVALID_ARGUMENT", reason, field):
        api.UpdateSession(session=session, **fields)
    assert not listed(api, session, include_empty=True)


def test_newest_first_goes_by_the_last_write_of_any_kind(api, session):
    for name in "abcde":
        ingest(api, named(session, name), chat(2))
    ingest(api, named(session, "b"), chat(1))
    api.UpdateSession(session=named(session, "a"), title="A")
    api.UpdateState(session=named(session, "d"), state_update=setting(session={"a": "1"}))
    for limit in (1, 2, 5):
        assert listed(api, session, newest_first=True, limit=limit) == list("dabec")
        assert listed(api, session, limit=limit) == list("abcde")


def test_writes_between_pages_repeat_no_session_and_lose_no_other(api, session):
    for name in "abcdef":
        ingest(api, named(session, name), chat(1))
    request = {"session": named(session, ""), "newest_first": True}
    first = api.ListSessions(**request, limit=2)
    for name in "ez":
        ingest(api, named(session, name), chat(1))
    api.Clear(session=named(session, "f"), delete_session=True)
    rest = api.ListSessions(**request, cursor=first.next_cursor)
    assert [info.session.session_id for info in [*first.sessions, *rest.sessions]] == list("fedcba")
    with refused("INVALID_ARGUMENT", "INVALID_CURSOR"):
        api.ListSessions(session=named(session, ""), cursor=first.next_cursor)


@pytest.mark.parametrize("newest_first", [False, True])
def test_large_metadata_shortens_the_pages(api, session, newest_first):
    names = [f"s{n}" for n in range(16)]
    for name in names:
        api.UpdateSession(session=named(session, name), metadata={"a": [0] * 32_000})
    found = listed(api, session, include_empty=True, newest_first=newest_first, limit=100)
    assert found == (names[::-1] if newest_first else names)
