"""Redacting a message or any copy of it redacts them all."""

import pytest

from tests.memories.helpers import remember
from tests.redaction.support import POLICY, SECRET, source, talk, traces
from tests.sessions.talk import assert_lossless, compact, ingest, user
from tests.support.databases import sql
from tests.transfer.data import export, send

NAMES = ("s1", "child", "grandchild", "sibling")


@pytest.fixture
def named(api, session):
    """Message 3 of each of NAMES is the secret. The fork "early" has its own message 3."""

    def named(name):
        return session | {"session_id": name}

    talk(api, session)
    compact(api, session, **POLICY)
    api.ForkSession(session=session, new_session_id="child")
    api.ForkSession(session=named("child"), through_id=4, new_session_id="grandchild")
    api.ForkSession(session=session, through_id=3, new_session_id="sibling")
    api.ForkSession(session=session, through_id=2, new_session_id="early")
    assert ingest(api, named("early"), [user("Something else")]) == [3]
    return named


@pytest.mark.parametrize("first", NAMES)
def test_from_any_of_them(api, named, org, database_url, first):
    reply = api.RedactMessages(session=named(first), ids=[3])
    assert (reply.redacted_count, reply.copies_redacted) == (1, 3)
    assert traces(database_url, org) == set()
    for name in NAMES:
        assert [m.id for m in api.messages(named(name)) if m.redacted] == [3]
        assert_lossless(api, named(name))
    assert api.messages(named("early"))[2].content == "Something else"
    api.ForkSession(session=named("s1"), new_session_id="later")
    assert api.messages(named("later"))[2].redacted


def test_a_purge_reaches_copies_of_a_cleared_original_and_expired_ones(
    api, named, scope, org, database_url
):
    remember(api, scope, SECRET, id="m", sources=[source(named("s1"), 3)])
    api.Clear(session=named("s1"))
    expire = "UPDATE sessions SET ttl = '0', earliest_expiry = now() WHERE org_id = %s AND id = %s"
    sql(database_url, expire, [org, "sibling"])
    assert api.Forget(scope=scope, id="m", purge=True, redact_sources=True).redacted_count == 2
    assert traces(database_url, org) == set()


def test_an_import_of_a_copy_that_is_not_here_brings_nothing_back(api, session, org, database_url):
    talk(api, session)
    compact(api, session, **POLICY)
    other, fork = f"{org}-other", session | {"session_id": "fork"}
    send(api, other, export(api, org))
    api.ForkSession(session=session, new_session_id="fork")
    api.RedactMessages(session=session | {"org_id": other}, ids=[3])
    assert send(api, other, export(api, org)).imported.sessions == 1
    assert traces(database_url, other) == set()
    assert api.messages(fork | {"org_id": other})[2].redacted
    assert_lossless(api, fork | {"org_id": other})
