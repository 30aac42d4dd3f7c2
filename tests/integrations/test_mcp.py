"""`recalld mcp` as a subprocess of the official client. It is slow to start, so tests share one."""

import subprocess
import sys
import uuid
from contextlib import contextmanager

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

import recalld
from tests.sdk.clients import exchange
from tests.support.faulty_proxy import FaultyProxy
from tests.support.servers import RECALLD, clean_environment, run_recalld

MINE = {"user_id": "u1", "app_name": "desk"}


class Host:
    def __init__(self, portal, session):
        self.portal, self.session = portal, session

    def call(self, tool, **arguments):
        result = self.portal.call(self.session.call_tool, tool, arguments)
        assert not result.is_error, result.content
        return result.structured_content

    def error(self, tool, **arguments):
        result = self.portal.call(self.session.call_tool, tool, arguments)
        assert result.is_error
        return result.content[0].text

    def recall(self, query="", **arguments):
        return [m["content"] for m in self.call("recall", query=query, **arguments)["memories"]]


@contextmanager
def hosted(address, org, flags, mode="auto"):
    program = StdioServerParameters(
        command=RECALLD[0],
        args=[*RECALLD[1:], "mcp", "--address", address, "--org", org, *flags.split()],
        env=clean_environment(),
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(program, mode=mode)) as session,
    ):
        yield Host(portal, session)


@pytest.fixture(scope="module")
def org():
    return f"org-{uuid.uuid4().hex}"


@pytest.fixture(scope="module")
def host(server, org):
    with hosted(server.address, org, "--user u1 --app desk") as host:
        yield host


@pytest.fixture(autouse=True)
def empty_org(client):
    client.erase(whole_org=True)


def summary_of(client, session_id, turns, **owner):
    """Too few tokens for the server to compact them by itself."""
    texts = [f"Stop{n} is a long way off. " * 6 for n in range(turns)]
    client.ingest(session_id, [message for text in texts for message in exchange(text)], **owner)
    client.compact(session_id, threshold=2, fresh_tail=1, leaf_chunk=20, condensed_chunk=2, **owner)
    return client.get_context_entries(session_id, max_tokens=10**6, **owner)[0]


def test_the_tools_are_described(host):
    tools = host.portal.call(host.session.list_tools).tools
    assert {tool.name: tool.annotations.read_only_hint for tool in tools} == {
        "remember": False,
        "recall": True,
        "get_memory": True,
        "update_memory": False,
        "forget": False,
        "search_history": True,
        "expand_summary": True,
    }
    assert all(tool.description and tool.output_schema for tool in tools)


def test_remember_recall_and_forget(host, client):
    seat = host.call("remember", content="Prefers aisle seats", kind="preference", tags=["travel"])
    assert seat["created"] and client.get_memory(seat["id"], user_id="u1").tags == ("travel",)
    assert host.call("remember", content='["a\\u0000"]', importance=9)["created"]
    assert host.recall() == ['["a\\u0000"]', "Prefers aisle seats"]
    assert host.recall("seats", limit=1) == host.recall(tags=["travel"]) == ["Prefers aisle seats"]
    window = host.call("remember", content="Prefers window seats", supersedes=seat["id"])
    assert host.recall("seats", mode="keyword") == ["Prefers window seats"]
    assert [host.call("forget", id=window["id"])["forgotten"] for _ in range(2)] == [True, False]
    assert host.recall("seats", mode="keyword") == []


def test_search_history_and_expand_a_summary(host, client):
    summary = summary_of(client, "s1", 41, **MINE)
    hit = host.call("search_history", query="stop7", mode="keyword", kind="message")["hits"][0]
    assert hit["session_id"] == "s1" and "**Stop7**" in hit["snippet"]
    assert host.call("search_history", query="stop7", end_time="2001-01-01T00:00")["hits"] == []
    found = host.call("search_history", query="long way", kind="summary")["hits"]
    assert summary.id in [each["id"] for each in found]
    named = {"session_id": "s1", "id": summary.id}
    sources = host.call("expand_summary", **named)["entries"]
    assert tuple(entry["id"] for entry in sources) == summary.summary.source_ids
    first = host.call("expand_summary", **named, recursive=True)
    second = host.call("expand_summary", **named, recursive=True, offset=first["next_offset"])
    assert second["next_offset"] is None
    originals = [m.content for turn in client.hydrate("s1", **MINE) for m in turn.messages]
    assert [entry["content"] for entry in first["entries"] + second["entries"]] == originals[:80]


def test_a_long_message_is_cut(host, client):
    client.ingest("s1", [recalld.Message("user", "filler " * 500 + "zeppelin")], **MINE)
    [hit] = host.call("search_history", query="zeppelin")["hits"]
    assert (len(hit["content"]), hit["truncated"]) == (1000, True)
    assert "**zeppelin**" in hit["snippet"]


def test_no_argument_leaves_the_scope(host, client):
    store = client.create_store("other").id
    for scope in [{"user_id": "u2"}, {}, {"user_id": "u1", "store_id": store}]:
        client.remember("Theirs", id="m1", **scope)
    for owner in [MINE | {"user_id": "u2"}, MINE | {"app_name": "other"}]:
        summary = summary_of(client, "s1", 11, **owner)
        assert summary.depth and host.error("expand_summary", session_id="s1", id=summary.id)
    assert host.recall("Theirs") == host.call("search_history", query="stop1")["hits"] == []
    assert not host.call("forget", id="m1")["forgotten"]
    assert "m1" in host.error("remember", content="Mine", supersedes="m1")
    for name in ("user_id", "org_id", "store_id", "all_stores", "include_org_wide"):
        assert name in host.error("recall", **{name: "u2"})
    assert client.count_active(user_id="u2") == recalld.MemoryCount(1, 2)


def test_errors_tell_the_model_what_to_change(host):
    assert "2000" in host.error("remember", content="a" * 2001)
    assert "importance" in host.error("remember", content="a", importance=11)
    assert "session_id" in host.error("expand_summary", id=1)
    assert "id" in host.error("expand_summary", session_id="s1", id=2**70)


def test_a_narrower_scope_an_older_host_and_an_outage(server, client, org):
    store = client.create_store("Trips").id
    client.remember("For everyone", id="all", store_id=store)
    for session_id in ("s1", "s2"):
        client.ingest(session_id, [recalld.Message("user", "Hello")], user_id="u1")
    flags = "--user u1 --store trips --session s1 --include-org-wide"
    with FaultyProxy(server.address) as proxy, hosted(proxy.address, org, flags, "legacy") as host:
        host.call("remember", content="Mine")
        assert client.count_active(user_id="u1", store_id=store).count == 1
        assert not host.call("forget", id="all")["forgotten"]
        hits = host.call("search_history", query="hello")["hits"]
        assert [hit["session_id"] for hit in hits] == ["s1"]
        assert "'s1'" in host.error("search_history", query="hello", session_id="s2")
        assert "'s1'" in host.error("expand_summary", id=1, session_id="s2")
        proxy.refuse()
        assert "can't reach recalld" in host.error("recall")
        proxy.resume()
        assert host.recall() == ["Mine", "For everyone"]


def test_an_unknown_store_stops_the_start(server, org):
    result = run_recalld(
        "mcp", "--address", server.address, "--org", org, "--store", "gone", input=""
    )
    assert (result.returncode, result.stdout) == (1, "") and "gone" in result.stderr


def test_other_commands_do_not_load_the_mcp_sdk():
    code = "import sys, recalld_server.cli.main; print('mcp' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
