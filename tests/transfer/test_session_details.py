"""Titles, states and request ids through export, import and erasure."""

import pytest

from recalld.v1.export_pb2 import Record
from tests.sessions.talk import chat, ingest, listed, named, setting, state_of
from tests.support.api import refused
from tests.support.databases import sql
from tests.transfer.data import counted, export, in_org, send

VALUES = {"big": "9007199254740993", "none": "null"}


@pytest.fixture
def records(api, org, session):
    update = setting(app=VALUES, user=VALUES, session=VALUES)
    api.Ingest(session=session, messages=chat(2), state_update=update)
    api.UpdateSession(
        session=session, title="T\0", metadata={"a": 1}, ttl={"seconds": 900}, skip_extraction=True
    )
    api.ForkSession(session=session, new_session_id="fork", through_id=1)
    api.UpdateSession(session=named(session, "empty"))
    api.UpdateState(session=named(session, "state"), state_update=setting(session=VALUES))
    return export(api, org)


def test_everything_survives_and_a_repeat_writes_nothing(api, org, session, records):
    copy = session | {"org_id": f"{org}-copy"}
    counts = {"sessions": 4, "messages": 3, "states": 2}
    assert counted(send(api, copy["org_id"], records).imported) == counts
    assert export(api, copy["org_id"]) == in_org(records, copy["org_id"])
    assert state_of(api, copy) == state_of(api, session)
    assert listed(api, copy, include_empty=True) == ["s1", "fork", "empty", "state"]
    infos = [api.GetStats(session=own).info for own in (session, copy)]
    infos[0].session.org_id = copy["org_id"]
    assert infos[0] == infos[1]
    again = send(api, copy["org_id"], records)
    assert (counted(again.imported), counted(again.skipped)) == ({}, counts)
    assert counted(api.Erase(org_id=org, whole_org=True).erased) == counts
    assert not state_of(api, session)


def test_a_users_export_lacks_the_apps_state(api, org, records):
    states = [r.state for r in export(api, org, "u1") if r.HasField("state")]
    assert [state.user_id for state in states] == ["u1"]


def test_the_newer_of_a_record_and_a_session_describes_it(api, org, session, records):
    copy = session | {"org_id": f"{org}-copy"}
    send(api, copy["org_id"], records)
    api.UpdateSession(session=session, title="Newer")
    api.UpdateState(session=session, state_update={"session": {"delete_keys": ["big"]}})
    ingest(api, session, chat(2))
    for sent in (export(api, org), records):
        send(api, copy["org_id"], sent)
        assert export(api, copy["org_id"]) == in_org(export(api, org), copy["org_id"])


@pytest.mark.parametrize("clash", ["state", "session"])
def test_other_data_under_the_same_name_is_not_overwritten(api, org, session, records, clash):
    copy = session | {"org_id": f"{org}-copy"}
    mine = {"user" if clash == "state" else "session": {"big": "1"}}
    api.UpdateState(session=copy, state_update=setting(**mine))
    with refused("ALREADY_EXISTS", "IMPORT_CONFLICT", clash):
        send(api, copy["org_id"], records)
    assert mine.items() <= state_of(api, copy).items()


@pytest.mark.parametrize(
    ("field", "damage"),
    [
        ("ttl", {"ttl": {"seconds": -1}}),
        ("state_json", {"state_json": {"a": "{"}}),
        ("fork_family", {"fork_family": "x"}),
        ("origins", {"origins": [{"session_id": "s1", "through_id": 1}]}),
        ("origins", {"forked_from": {"through_id": 2}}),
    ],
)
def test_a_damaged_record_is_refused(api, org, records, field, damage):
    (fork,) = (record for record in records if record.session.session_id == "fork")
    fork.MergeFrom(Record(session=damage))
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", field):
        send(api, f"{org}-copy", records)


@pytest.mark.parametrize("whole_org", [False, True])
@pytest.mark.parametrize("refilled", [False, True], ids=["transaction", "one statement"])
def test_a_late_retry_stores_nothing(api, database_url, org, scope, session, whole_org, refilled):
    def fill(text):
        api.Remember(scope=scope, memory={"content": text})
        api.Ingest(session=session, messages=[{"role": "user", "content": text}])

    secret = [{"role": "user", "content": "Secret"}]
    writes = {
        "Remember": {"scope": scope, "memory": {"content": "Secret"}},
        "BatchRemember": {"scope": scope, "memories": [{"content": "Secret too"}]},
        "PushTurn": {"session": session, "turn": {"messages": secret}},
        "Ingest": {"session": session, "messages": secret},
        "UpdateSession": {"session": session, "title": "Secret"},
        "UpdateState": {"session": session, "state_update": setting(user={"Secret": "1"})},
        "ForkSession": {"session": session},
        "PopMessage": {"session": session},
    }
    fill("Before")
    for rpc, fields in writes.items():
        getattr(api, rpc)(**fields, request_id="r")
    api.Erase(org_id=org, user_id="" if whole_org else "u1", whole_org=whole_org)
    left = """SELECT DISTINCT replace(body_hash::text, '-', ''), user_id, result, session_locator,
        last_id, epoch FROM receipts WHERE org_id = %s"""
    assert sql(database_url, left, [org]) == [("0" * 32, "", b"", None, None, None)]
    if refilled:
        fill("After")
    before = export(api, org)
    for rpc, fields in writes.items():
        with refused("ABORTED", "REQUEST_ERASED"):
            getattr(api, rpc)(**fields, request_id="r")
    assert export(api, org) == before
    assert api.Remember(**writes["Remember"], request_id="another").created
