"""Messages with a role and content: OpenAI's, Anthropic's, Bedrock's and the Vercel AI SDK's."""

from recalld_server.sessions.payloads import unknown
from recalld_server.sessions.payloads.blocks import read_blocks
from recalld_server.sessions.payloads.facts import Reading, name_key
from recalld_server.sessions.payloads.rendering import (
    JsonObject,
    marker,
    object_at,
    objects_at,
    text_at,
)
from recalld_server.sessions.payloads.results import result_parts

_RESULT_ROLES = ("tool", "function")
_ROLES = ("user", "assistant", "system", "developer", *_RESULT_ROLES)


def read_message(message: JsonObject, reading: Reading) -> str | None:
    role, content = text_at(message, "role"), message.get("content")
    if not (role in _ROLES or (role and isinstance(content, str | list))):
        return None
    if role in _RESULT_ROLES:
        _read_result(message, reading)
        return role
    reading.name = text_at(message, "name")
    reading.is_assistant = role == "assistant"
    reading.ends_reply = message.get("phase") == "final_answer"
    # Compatible servers put a model's thoughts in one of these, or in tags before the text.
    if thoughts := text_at(message, "reasoning_content", "reasoning", "thinking"):
        reading.think(thoughts)
    if role == "assistant" and isinstance(content, str) and content.lstrip().startswith("<think>"):
        thoughts, closed, reply = content.lstrip().removeprefix("<think>").partition("</think>")
        if closed:
            reading.think(thoughts.strip())
            content = reply.lstrip()
    read_blocks(content, reading)
    reading.say(text_at(message, "refusal"))
    if audio := object_at(message, "audio"):
        reading.say(text_at(audio, "transcript") or marker("audio"))
    read_calls(message, reading)
    if content is None and reading.is_empty and unknown.text_in(rest := {**message, "name": None}):
        unknown.read(rest, reading, unknown.NO_KNOWN_SHAPE)
    return role


def read_calls(message: JsonObject, reading: Reading) -> None:
    for call in objects_at(message, "tool_calls"):
        tool = object_at(call, "function", "custom") or call
        call_id, name = text_at(call, "id"), text_at(tool, "name")
        arguments = tool.get("arguments", tool.get("input", tool.get("args")))
        # Some compatible servers send no id.
        reading.call(call_id, name, arguments, [] if call_id else [name_key(name)])
    if legacy := object_at(message, "function_call"):
        name = text_at(legacy, "name")
        reading.call(text_at(legacy, "id"), name, legacy.get("arguments"), [name_key(name)])


def _read_result(message: JsonObject, reading: Reading) -> None:
    call_id, name = text_at(message, "tool_call_id"), text_at(message, "name")
    content = message.get("content")
    # The Vercel AI SDK names the call in each part.
    if not call_id and any(
        "toolCallId" in p or "approvalId" in p for p in objects_at(message, "content")
    ):
        read_blocks(content, reading)
        return
    if content is None and (content := unknown.text_in({**message, "name": None})):
        reading.problem = unknown.NO_KNOWN_SHAPE
    reading.result(call_id, name, result_parts(content))
