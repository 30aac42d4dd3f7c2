"""The SDK loses no field of the objects that it is given."""

import base64
import dataclasses
import logging
from datetime import UTC, datetime

import pytest
from google.genai import types
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from openai.types.chat import ChatCompletionMessage
from pydantic_ai import messages as ai

import recalld
from tests.sdk.clients import persistent_memory
from tests.sdk.providers import IMAGE, IMAGE_BASE64


def stored(client, messages):
    assert client.push_turn("s1", messages).warnings == ()
    [turn] = client.hydrate("s1")
    return turn.messages


def test_langchain_messages(client):
    call = {"name": "weather", "args": {"city": None}, "id": "c1"}
    given = [
        HumanMessage("Hi"),
        AIMessage("Hello", tool_calls=[call], response_metadata={"model": "m"}),
        ToolMessage("Sunny", tool_call_id="c1"),
    ]
    entries = stored(client, given)
    assert [entry.role for entry in entries] == ["user", "assistant", "tool"]
    assert entries[0].content == "Hi" and entries[1].content.startswith("Hello")
    assert [entry.payload["type"] for entry in entries] == ["human", "ai", "tool"]
    assert [type(m)(**e.payload) for m, e in zip(given, entries, strict=True)] == given


def test_bytes_in_a_model_that_does_not_expect_them(client):
    [entry] = stored(client, ToolMessage("A chart", tool_call_id="c1", artifact=IMAGE))
    assert (entry.payload["type"], entry.payload["artifact"]) == ("tool", IMAGE_BASE64)


def test_pydantic_ai_messages(client):
    photo = ai.BinaryImage(IMAGE, media_type="image/png", identifier="photo")
    given = [
        ai.ModelRequest([ai.UserPromptPart(["Look", photo])], instructions="Be brief."),
        ai.ModelResponse([ai.ThinkingPart("Hm", signature="s"), ai.TextPart("A cat")]),
    ]
    entries = stored(client, given)
    assert [entry.role for entry in entries] == ["user", "assistant"]
    assert entries[1].content == "A cat"
    text = f"[{','.join(entry.payload_json for entry in entries)}]"
    assert ai.ModelMessagesTypeAdapter.validate_json(text) == given


def test_gemini_bytes(client):
    parts = [
        types.Part(text="A cat", thought_signature=b"\xff\xfe"),
        types.Part.from_bytes(data=IMAGE, mime_type="image/png"),
    ]
    given = types.Content(role="model", parts=parts)
    [entry] = stored(client, given)
    assert types.Content.model_validate_json(entry.payload_json) == given


def test_only_nulls_that_were_set_are_kept(client):
    [entry] = stored(client, ChatCompletionMessage(role="assistant", content="Hi", refusal=None))
    assert entry.payload == {"role": "assistant", "content": "Hi", "refusal": None}


def test_bedrock_dicts_with_bytes(client):
    image = {"image": {"format": "png", "source": {"bytes": IMAGE}}}
    [entry] = stored(client, {"role": "user", "content": [{"text": "Look"}, image]})
    assert entry.content.startswith("Look")
    assert base64.b64decode(entry.payload["content"][1]["image"]["source"]["bytes"]) == IMAGE


def test_a_dataclass_of_the_callers_own(client):
    fields = {"role": "user", "content": "Hi", "at": datetime(2025, 1, 1, tzinfo=UTC), "to": {"a"}}
    [entry] = stored(client, dataclasses.make_dataclass("Said", fields)(**fields))
    assert entry.payload == {**fields, "at": "2025-01-01T00:00:00+00:00", "to": ["a"]}


@pytest.mark.parametrize("messages", ["Hi", ["Hi"], [[{"role": "user"}]], [{"a": object()}], dict])
def test_what_is_no_message_is_refused(client, messages):
    with pytest.raises(recalld.InvalidArgumentError):
        client.ingest("s1", messages)


def test_warnings_are_returned_and_logged(client, caplog):
    unknown = {"unheard_of": "shape"}
    results = [
        client.ingest("s1", unknown),
        client.push_turn("s1", unknown),
        persistent_memory(client, "s1").push_turn(unknown),
    ]
    assert all(result.warnings for result in results)
    assert [record for record in caplog.record_tuples if record[0] == "recalld"] == [
        ("recalld", logging.WARNING, warning) for result in results for warning in result.warnings
    ]


def test_a_large_payload_comes_back_from_every_read(client):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 6_000_000}}
    photo = {"role": "user", "content": [{"type": "text", "text": "A zebra"}, image]}
    [id] = client.ingest("s1", photo).ids
    context = client.assemble_context("s1", max_tokens=5000, format="openai_chat")
    assert image in context.prompt["messages"][-1]["content"]
    entries = [
        next(client.hydrate("s1")).messages[0],
        client.search("zebra", mode="keyword")[0].entry,
        *client.get_context_entries("s1", max_tokens=5000),
        *client.expand("s1", id),
        client.pop_message("s1"),
    ]
    assert [entry.payload == photo for entry in entries] == [True] * 5
