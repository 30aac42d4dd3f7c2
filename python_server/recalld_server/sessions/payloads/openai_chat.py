"""OpenAI Chat messages. Responses and Anthropic messages have the same role and content."""

from recalld_server.sessions.payloads import anthropic
from recalld_server.sessions.payloads.content import content_text, result_text
from recalld_server.sessions.payloads.facts import PayloadFacts, Reading, id_key, name_key
from recalld_server.sessions.payloads.rendering import (
    JsonObject,
    marker,
    object_at,
    objects_at,
    text_at,
)

_RESULT_ROLES = ("tool", "function")
_ROLES = ("user", "assistant", "system", "developer", *_RESULT_ROLES)


def read_message(message: JsonObject) -> PayloadFacts | None:
    role, content = text_at(message, "role"), message.get("content")
    if not (role in _ROLES or (role and isinstance(content, str | list))):
        return None
    reading = Reading()
    if role in _RESULT_ROLES:
        key = id_key(message.get("tool_call_id")) or name_key(message.get("name"))
        reading.answer(key, result_text(content))
        return reading.facts(role)
    for part in content if isinstance(content, list) else [content]:
        if not (isinstance(part, dict) and anthropic.read_block(part, reading)):
            reading.say(content_text(part))
    reading.say(text_at(message, "refusal"))
    if audio := object_at(message, "audio"):
        reading.say(text_at(audio, "transcript") or marker("audio"))
    _read_calls(message, reading)
    return reading.facts(role)


def _read_calls(message: JsonObject, reading: Reading) -> None:
    for call in objects_at(message, "tool_calls"):
        tool = object_at(call, "function", "custom")
        name = text_at(tool, "name")
        # Some compatible servers send no id.
        key = id_key(call.get("id")) or name_key(name)
        reading.call(name, tool.get("arguments", tool.get("input")), key)
    if legacy := object_at(message, "function_call"):
        name = text_at(legacy, "name")
        reading.call(name, legacy.get("arguments"), id_key(legacy.get("id")), name_key(name))
