"""Titles, forks, state and users through both clients."""

from datetime import timedelta

import pytest

import recalld
from tests.sdk.clients import exchange, persistent_memory


def test_a_sessions_details_are_set_kept_and_reset(client):
    hour = timedelta(hours=1)
    client.update_session("s", title="Oslo", metadata={"n": 1}, ttl=hour)
    info = client.update_session("s", skip_extraction=True)
    assert (info.title, info.metadata, info.ttl) == ("Oslo", {"n": 1}, hour)
    assert info.skip_extraction and info.expires_at > info.updated_at
    assert client.get_stats("s").info == info and client.get_stats("none").info is None
    info = client.update_session("s", title="", metadata={}, ttl=timedelta(0))
    assert (info.title, info.metadata, info.ttl, info.expires_at) == ("", {}, None, None)
    client.ingest("t", exchange("hi"))

    def listed(**options):
        return [each.session_id for each in client.list_sessions(**options)]

    assert listed() == ["t"] and listed(include_empty=True, newest_first=True) == ["t", "s"]
    client.clear_session("s", delete_session=True)
    assert listed(include_empty=True) == ["t"]


def test_forks(client):
    ids = client.ingest("s", exchange("one") + exchange("two")).ids
    fork = client.fork_session("s", before_id=ids[2], new_session_id="f")
    assert (fork.session_id, fork.forked_from) == ("f", recalld.ForkPoint("s", ids[1]))
    assert client.fork_session("s", through_id=ids[2]).message_count == 3
    assert client.redact_messages("s", ids[:1]).copies_redacted == 2


def test_state(client):
    user = {"user_id": "u"}
    client.update_state(app_state={"big": 2**70 + 1}, user_state={"a": None, "b": 1}, **user)
    client.ingest("s", exchange("hi"), user_state={"b": recalld.DELETE}, **user)
    persistent_memory(client, "s", **user).push_turn(exchange("ho"), session_state={"c": [""]})
    client.clear_session("s", **user)
    expected = recalld.State({"big": 2**70 + 1}, {"a": None}, {"c": [""]})
    assert client.get_state("s", **user) == expected
    client.clear_session("s", delete_state=True, **user)
    assert client.get_state("s", **user).session == {}
    for bad in ({1: 1}, {"a": float("nan")}, {"a": [recalld.DELETE]}, ["a"]):
        with pytest.raises(recalld.InvalidArgumentError, match="app_state"):
            client.update_state(app_state=bad)
    assert client.erase(whole_org=True).states == 2


def test_users(client):
    client.remember("A fact", user_id="ann")
    client.ingest("s", exchange("hi"), user_id="bob", app_name="shop")
    ann, bob = client.list_users(page_size=1)
    assert (ann.user_id, ann.memory_count) == ("ann", 1) and ann.last_active_at
    assert (bob.app_names, bob.session_count, bob.message_count) == (("shop",), 1, 2)
    assert list(client.list_users(prefix="b")) == list(client.list_users(user_id="bob")) == [bob]
