"""A hit that comes from the cache is the memory as PostgreSQL has it."""

import subprocess
from contextlib import closing
from datetime import timedelta

import grpc
import pytest

from recalld_server.db.embedded import EmbeddedPostgres
from tests.memories.helpers import at_once, get, notes, recalled, remember, remember_all
from tests.support.api import Api, request_type
from tests.support.databases import sql
from tests.support.servers import Server, eventually

TEA = {"id": "tea", "content": "tea"}


def hit(api, scope):
    return api.recall(scope, "tea", limit=1)[0].memory


def link_the_twin(api, scope):
    remember(api, scope, "coffee", id="old")
    assert not api.Remember(scope=scope, memory={"content": "tea"}, supersedes="old").created


CHANGES = {
    "replaced": ({}, lambda api, scope: remember(api, scope, **TEA, tags=["green"])),
    "too large to keep": ({}, lambda api, s: remember(api, s, **TEA, metadata={"a": "b" * 5000})),
    "renewed": (
        {"ttl": timedelta(hours=1)},
        lambda api, scope: api.RenewMemories(scope=scope, ids=["tea"]),
    ),
    "linked": ({}, link_the_twin),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_hit_shows_what_another_server_changed(replicas, scope, name):
    (reader, writer), (fields, change) = replicas, CHANGES[name]
    remember(writer, scope, **TEA, **fields)
    before = hit(reader, scope)
    change(writer, scope)
    after, stored = hit(reader, scope), get(writer, scope, "tea")
    for memory in (before, after, stored):
        memory.ClearField("last_accessed_at")
    assert before != after == stored


@pytest.mark.parametrize("recalled_on", [0, 1], ids=["the same server", "another server"])
def test_a_hit_shows_when_it_was_last_recalled(replicas, scope, recalled_on):
    cached, other = replicas
    remember_all(cached, scope, {"tea": "tea", "coffee": "coffee"})
    assert recalled(cached, scope, "coffee", limit=1) == ["coffee"]
    assert not hit(replicas[recalled_on], scope).HasField("last_accessed_at")

    def saved():
        return get(other, scope, "tea").last_accessed_at.ToNanoseconds()

    seen = 0
    for _ in range(2):
        eventually(lambda since=seen: saved() > since)
        seen = saved()
        assert hit(cached, scope).last_accessed_at.ToNanoseconds() == seen


def test_a_warm_recall_reads_no_memory_from_the_database(start_server, empty_database, scope):
    api = start_server(database_url=empty_database).api
    remember(api, scope, **TEA)
    assert hit(api, scope).content == "tea"
    sql(empty_database, "UPDATE memories SET body = ''")
    assert (hit(api, scope).content, get(api, scope, "tea").content) == ("tea", "")


def test_a_database_that_went_back_in_time_is_loaded_afresh(tmp_path, scope):
    """As after a failover that lost commits: their versions are given to other writes."""
    postgres, cluster = EmbeddedPostgres(tmp_path / "db"), tmp_path / "db" / "postgres"

    def while_stopped(*commands):
        postgres.stop()
        for command in commands:
            subprocess.run(command, check=True)
        postgres.start()
        eventually(answers)

    def answers():
        try:
            return api.CountActive(scope=scope)
        except grpc.RpcError:
            return None

    with postgres, closing(Server(database_url=postgres.url)) as server:
        api = server.start().api
        remember(api, scope, id="early")
        while_stopped(["cp", "-a", cluster, tmp_path / "copy"])
        remember(api, scope, id="lost")
        assert sorted(recalled(api, scope, "note")) == ["early", "lost"]
        while_stopped(["rm", "-r", cluster], ["mv", tmp_path / "copy", cluster])
        remember(api, scope, id="late")
        assert sorted(recalled(api, scope, "note")) == ["early", "late"]


def test_a_hit_passes_the_filter_while_another_server_rewrites_it(replicas, scope):
    reader, writer = replicas
    remember(writer, scope, **TEA, tags=["red"])
    found = []

    def run(role):
        for turn in range(300):
            if role:
                remember(writer, scope, **TEA, tags=[("blue", "red")[turn % 2]])
            else:
                hits = reader.recall(scope, "tea", filter={"tags": ["red"]})
                found.extend(tag for each in hits for tag in each.memory.tags)

    assert at_once(run, 2) == [None, None]
    assert set(found) == {"red"}


def test_a_slow_reader_gets_no_rows_of_a_scope_that_was_erased_and_refilled(server, org, scope):
    api = server.api

    def fill(word):
        remember_all(api, scope, notes(30, word, payload_json=f'"{"x" * 500_000}"'))

    fill("old")
    request = request_type("Recall")(scope=scope, query="note", limit=30)
    with Api(server.address, options=[("grpc.http2.bdp_probe", 0)]) as slow:
        stream = slow.start("Recall", request)
        batches = [next(stream)]
        api.Erase(org_id=org, user_id="u1")
        fill("new")
        names = [each.memory.id for batch in [*batches, *stream] for each in batch.hits]
    assert 0 < len(names) < 30
    assert all(name.startswith("old") for name in names)
