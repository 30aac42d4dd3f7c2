"""Pins, sources, time zones and filters reach the server, and their results come back."""

from datetime import UTC, datetime

import pytest

import recalld
from tests.sdk.clients import exchange

USER = {"user_id": "u1"}


def test_pins_and_sources(client):
    client = client.with_options(app_name="desk")
    first, _ = client.push_turn("s1", exchange("I live in Oslo"), **USER).ids
    source = recalld.MemorySource("s1", first)
    old = client.remember("Lives in Oslo", pinned=True, sources=[source], **USER).memory
    assert old.pinned and old.sources == (recalld.MemorySource("s1", first, "desk"),)
    assert client.remember("Lives in Oslo, Norway", id=old.id, **USER).memory.pinned
    assert [len(client.recall(pinned=pinned, **USER)) for pinned in (True, False)] == [1, 0]

    client.remember("Lives in Ghent", supersedes=old.id, **USER)
    context = client.assemble_context("s2", "live in Oslo", max_tokens=500, **USER)
    assert [entry.outdated for entry in context.related if entry.id == first] == [True]


def test_pins_that_do_not_fit_are_counted(client):
    client.remember("Rule " * 300, pinned=True)
    context = client.assemble_context("s1", "x", max_tokens=20)
    assert (context.memories, context.pinned_omitted) == ((), 1)


def test_a_wrapped_tool_result_is_the_tools(client):
    result = {"type": "tool_result", "tool_use_id": "c1", "content": "Sunny"}
    client.ingest("s1", {"role": "user", "content": [result]})
    entry = client.pop_message("s1")
    assert (entry.role, entry.effective_role) == ("user", "tool")


def test_yesterday_depends_on_the_zone_and_the_clock(client):
    for day in (4, 5, 6):
        at = datetime(2025, 3, day, 20, tzinfo=UTC)
        client.remember("Ate lunch", id=str(day), occurred_at=at)
        client.ingest("s1", recalld.Message("user", "Ate lunch", timestamp=at))
    now = datetime(2025, 3, 6, 22, tzinfo=UTC)
    for zone, day in (("", 5), ("Pacific/Honolulu", 5), ("Europe/Moscow", 6)):
        asked = {"query": "lunch yesterday", "time_zone": zone, "now": now}
        assert client.recall(**asked)[0].memory.id == str(day)
        assert client.search(**asked)[0].entry.timestamp.day == day


def test_a_gemini_prompt_has_its_instruction_in_config(client):
    client.ingest("s1", recalld.Message("user", "Hi"))
    context = client.assemble_context("s1", max_tokens=500, format="gemini", instructions="Be kind")
    assert context.prompt["config"] == {"system_instruction": {"parts": [{"text": "Be kind"}]}}
    assert "systemInstruction" in context.prompt_json


def test_mistakes_are_refused(client):
    for options in ({"format": "openai"}, {"filter": ["a"]}, {"now": datetime(2025, 1, 1)}):
        with pytest.raises(recalld.InvalidArgumentError, match=next(iter(options))):
            client.assemble_context("s1", max_tokens=100, **options)
    with pytest.raises(TypeError, match="tag"):
        client.assemble_context("s1", max_tokens=100, filter={"tag": "a"})
    with pytest.raises(recalld.InvalidArgumentError, match="format"):
        client.assemble_context("s1", "x", max_tokens=100).prompt  # noqa: B018
    with pytest.raises(recalld.InvalidArgumentError, match="sources"):
        client.remember("x", sources=[("s1", 1)], **USER)
