"""Sessions, contexts, bulk data and `PersistentMemory` through both clients."""

import uuid
from datetime import UTC, datetime

import pytest

import recalld
from tests.sdk.clients import PNG, exchange, persistent_memory

CALL = {
    "role": "assistant",
    "tool_calls": [{"id": "c1", "type": "function", "function": {"name": "f", "arguments": "{}"}}],
}
RESULT = {"role": "tool", "tool_call_id": "c1", "content": "42"}


def openers(memory):
    return [turn.messages[0].content for turn in memory.turns]


def test_a_session_from_first_write_to_clear(client):
    moment = datetime(2024, 5, 8, 13, 56, tzinfo=UTC)
    asked = recalld.Message("user", "Where is Oslo?", name="Ada", timestamp=moment)
    pushed = client.push_turn("s1", [asked, CALL, RESULT], user_id="u1", invocation_id="run")
    ingested = client.ingest("s1", exchange("Thanks"), user_id="u1")
    first, second = client.hydrate("s1", user_id="u1")
    assert (first.id, first.invocation_id, first.epoch) == (pushed.turn_id, "run", pushed.epoch)
    assert [m.id for m in first.messages + second.messages] == [*pushed.ids, *ingested.ids]
    assert [m.payload for m in first.messages] == [None, CALL, RESULT]
    assert (first.messages[0].name, first.messages[0].timestamp) == ("Ada", moment)
    assert (first.messages[2].role, first.messages[2].content) == ("tool", "42")
    assert list(client.hydrate("s1", user_id="u1", max_turns=1)) == [second]
    assert list(client.hydrate("s1", user_id="u1", max_turns=0)) == []

    client.flush(user_id="u1")
    [hit] = client.search("oslo", user_id="u1", mode="keyword", roles=["user"], kind="message")
    assert hit.entry.id == pushed.ids[0] and "**Oslo**" in hit.snippet
    [info] = client.list_sessions(user_id="u1")
    assert (info.session_id, info.app_name, info.turn_count) == ("s1", "default", 2)
    assert list(client.with_options(app_name="other").list_sessions(user_id="u1")) == []

    assert client.pop_message("s1", user_id="u1").content == "re: Thanks"
    with pytest.raises(recalld.AbortedError):
        list(client.hydrate("s1", user_id="u1", epoch=first.epoch))
    assert client.clear_session("s1", user_id="u1").messages_deleted == 4
    assert client.pop_message("s1", user_id="u1") is None


def test_compaction_and_context(client):
    for n in range(5):
        client.push_turn("s1", exchange(f"Stop {n} is a long way off. " * 10), user_id="u1")
    client.remember("Prefers the first stop", user_id="u1", memory_type="project")
    stats = client.compact("s1", user_id="u1", threshold=8, fresh_tail=3, leaf_chunk=4)
    assert (stats.summaries_created, stats.messages_compacted) == (1, 4)
    assert client.get_stats("s1", user_id="u1").summary_count == 1
    summary, *rest = client.get_context_entries("s1", user_id="u1", max_tokens=4000)
    sources = client.expand("s1", summary.id, user_id="u1", recursive=True)
    assert summary.summary.source_ids == tuple(entry.id for entry in sources)
    assert rest[-1].content.strip() in client.get_context("s1", user_id="u1", max_tokens=500).text
    context = client.assemble_context("s1", "stop", user_id="u1", max_tokens=900, related_share=0)
    assert context.memories[0].possibly_stale and not context.related
    assert context.history[-1].id == rest[-1].id and 0 < context.token_count <= 900
    assert "Stop" in client.summarize(sources).summary
    assert client.get_summarizer_info().name == client.get_server_info().summarizers[0]


def test_export_import_and_erase(client, org):
    client.remember("Keep this", user_id="u1", parts=[recalld.Image.from_bytes(PNG)])
    client.ingest("s1", exchange("Hi") * 300, user_id="u1")
    records = list(client.export_records(user_id="u1"))
    copy = client.with_options(org_id=f"{org}-copy")

    def failing():
        yield from records[:-1]
        raise KeyError("the caller's own")

    with pytest.raises(KeyError, match="the caller's own"):
        copy.import_records(failing())
    result = copy.import_records(iter(records))
    assert result.imported.messages + result.skipped.messages == 600
    with pytest.raises(recalld.InvalidArgumentError):
        copy.erase()
    erased = copy.erase(user_id="u1")
    assert (erased.memories, erased.images, erased.messages) == (1, 1, 600)


def test_a_window_loads_once_and_keeps_the_last_turns(client):
    for text in "abc":
        client.push_turn("s1", exchange(text))
    memory = persistent_memory(client, "s1", max_turns=2)
    memory.hydrate()
    client.push_turn("s1", exchange("other"))
    memory.hydrate()
    assert openers(memory) == ["b", "c"]
    turn = memory.push_turn([{"role": "user", "content": "d"}])
    assert uuid.UUID(turn.id).version == 7 and turn.invocation_id == memory.invocation_id
    assert [m.content for m in memory.messages] == ["c", "re: c", "d"] and len(memory) == 2
    memory.refresh()
    assert openers(memory) == ["other", "d"]
    memory.clear()
    assert (len(memory), client.get_stats("s1").turn_count) == (0, 5)
    memory.hydrate()
    assert len(memory) == 2
    memory.clear_store()
    assert (len(memory), client.get_stats("s1").turn_count) == (0, 0)


def test_refresh_neither_skips_nor_doubles(client):
    memory = persistent_memory(client, "s1")
    memory.hydrate()
    for write in [
        lambda: memory.push_turn(exchange("mine")),
        lambda: (client.push_turn("s1", exchange("theirs")), memory.push_turn(exchange("mine"))),
        lambda: client.ingest("s1", [recalld.Message("assistant", "joins the last turn")]),
        lambda: (client.pop_message("s1"), memory.push_turn(exchange("after a pop"))),
        lambda: None,
        lambda: client.clear_session("s1"),
    ]:
        write()
        memory.refresh()
        assert memory.turns == list(client.hydrate("s1"))


def test_a_refused_or_repeated_push_changes_nothing(client):
    memory = persistent_memory(client, "s1")
    for _ in range(2):
        memory.push_turn(exchange("once"), turn_id="t1")
    with pytest.raises(recalld.AlreadyExistsError):
        memory.push_turn(exchange("different"), turn_id="t1")
    assert openers(memory) == ["once"]


@pytest.mark.parametrize("turns_between", [0, 2])
def test_a_window_never_holds_a_result_without_its_call(client, turns_between):
    memory = persistent_memory(client, "s1", max_turns=1)
    memory.push_turn([recalld.Message("user", "ask"), CALL])
    for _ in range(turns_between):
        memory.push_turn([recalld.Message("user", "still there?")])
    memory.push_turn([recalld.Message("user", "hurry"), RESULT])
    assert openers(memory) == ["ask", *["still there?"] * turns_between, "hurry"]
    memory.push_turn(exchange("next"))
    assert openers(memory) == ["next"]


def test_a_turn_is_cached_as_sent_when_only_the_read_back_fails(proxied, proxy, client):
    memory = persistent_memory(proxied.with_options(retry_timeout=0), "s1")
    memory.hydrate()
    proxy.drop_replies(after=1)
    turn = memory.push_turn(exchange("kept"))
    [stored] = client.hydrate("s1")
    assert proxy.faults == 1 and memory.turns == [turn]
    assert [(m.id, m.content) for m in turn.messages] == [
        (m.id, m.content) for m in stored.messages
    ]
