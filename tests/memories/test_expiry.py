"""Expiry, time to live, and last-accessed times."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from tests.memories.helpers import (
    MODES,
    PAST,
    count,
    get,
    image,
    in_a_moment,
    listed,
    recalled,
    remember,
    remember_all,
    sleep_until,
    total,
)
from tests.support.api import refused
from tests.support.databases import sql
from tests.support.servers import eventually

SHORT_TERM = {"memory_type": "MEMORY_TYPE_SHORT_TERM"}


@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        (SHORT_TERM, 24 * 3600),
        ({**SHORT_TERM, "ttl": timedelta(seconds=90)}, 90),
        ({"ttl": timedelta(days=365_000)}, 365_000 * 86_400),
    ],
)
def test_a_ttl_sets_the_expiry(api, scope, fields, seconds):
    memory = get(api, scope, remember(api, scope, **fields).id)
    assert memory.expires_at.ToDatetime() - memory.updated_at.ToDatetime() == timedelta(0, seconds)


def test_a_short_term_memory_may_say_when_it_expires(api, scope):
    end = datetime(2999, 1, 1, tzinfo=UTC)
    assert remember(api, scope, expires_at=end, **SHORT_TERM).expires_at.ToDatetime(UTC) == end


def test_an_expired_memory_is_in_no_result_and_no_count_even_from_a_warm_cache(replicas, scope):
    writer = replicas[1]
    remember(writer, scope, id="kept", tags=["t"])
    fields = {"tags": ["t"], "path": ["p"], "parts": [image()], "ttl": {"seconds": 60}}
    remember(writer, scope, id="m", expires_at=(end := in_a_moment()), **fields)
    filters = [{}, {"tags": ["t"]}]
    assert [total(replicas[0], scope, "note", filter=f) for f in filters] == [2, 2]
    sleep_until(end)

    for api in replicas:
        for mode in MODES:
            for narrowed in filters:
                assert recalled(api, scope, "note", mode=mode, filter=narrowed) == ["kept"]
                assert total(api, scope, "note", mode=mode, filter=narrowed) == 1
        assert count(api, scope) == api.CountActive(scope=scope).store_count == 1
        assert listed(api, scope, include_inactive=True) == ["kept"]
        assert not api.ListPaths(scope=scope).paths
        for read in (api.GetMemory, api.GetHistory, api.GetImage):
            with refused("NOT_FOUND", "MEMORY_NOT_FOUND"):
                read(scope=scope, id="m")
        assert not api.RenewMemories(scope=scope, ids=["m"]).renewed
        assert not api.Forget(scope=scope, id="m").forgotten


def test_a_clean_up_during_a_recall_leaves_its_total_right(start_server, empty_database, scope):
    api = start_server("--cache-mb", 0, "--upkeep-interval", 3600, database_url=empty_database).api
    remember(api, scope, id="kept")
    remember(api, scope, id="m", expires_at=PAST)
    waiting = """
        SELECT 1 FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event = 'relation'"""
    with ThreadPoolExecutor(1) as caller, psycopg.connect(empty_database) as holder:
        # This holds the recall between its look at the scope and its count.
        holder.execute("LOCK large_scopes")
        found = caller.submit(total, api, scope, "note")
        eventually(lambda: sql(empty_database, waiting))
        api.Forget(scope=scope, id="m", purge=True)
        assert sql(empty_database, "SELECT id FROM memories") == [("kept",)]
    assert found.result() == 1


def test_an_expired_id_starts_afresh(api, scope):
    remember(api, scope, id="m")
    remember(api, scope, id="m", expires_at=PAST)
    with refused("NOT_FOUND", "MEMORY_NOT_FOUND"):
        api.Remember(scope=scope, memory={"content": "new"}, supersedes="m")
    reply = api.Remember(scope=scope, memory={"id": "m", "content": "new"}, expected_revision=0)
    assert (reply.created, reply.memory.revision, count(api, scope)) == (True, 1, 1)
    assert not api.GetHistory(scope=scope, id="m").revisions


def test_renewing_on_one_server_keeps_a_memory_alive_in_the_others_cache(replicas, scope):
    reader, writer = replicas
    remember(writer, scope, id="lasting")
    brief = {"content": "note", "ttl": {"seconds": 600}, "expires_at": (end := in_a_moment())}
    remember_all(writer, scope, [{"id": name, **brief} for name in ("renewed", "left", "gone")])
    assert total(reader, scope, "note") == 4
    writer.Forget(scope=scope, id="gone")
    named = ["renewed", "renewed", "lasting", "gone", "unknown"]
    assert writer.RenewMemories(scope=scope, ids=named).renewed == 1
    sleep_until(end)
    assert sorted(recalled(reader, scope, "note")) == ["lasting", "renewed"]
    renewed = get(reader, scope, "renewed")
    assert renewed.revision == 1
    assert renewed.expires_at.ToDatetime(UTC) > end + timedelta(seconds=590)


def test_recall_records_when_it_returned_a_memory(api, scope):
    remember_all(api, scope, {"hit": "tea", "miss": "coffee"})
    before = get(api, scope, "hit")
    assert recalled(api, scope, "tea", limit=1) == ["hit"]
    eventually(lambda: get(api, scope, "hit").HasField("last_accessed_at"))
    after = get(api, scope, "hit")
    assert after.last_accessed_at.ToNanoseconds() > before.created_at.ToNanoseconds()
    assert (after.revision, after.updated_at) == (1, before.updated_at)
    assert not get(api, scope, "miss").HasField("last_accessed_at")
