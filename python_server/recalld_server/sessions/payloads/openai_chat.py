"""OpenAI Chat messages. Responses and Anthropic messages have the same role and content."""

from recalld_server.sessions.payloads import anthropic
from recalld_server.sessions.payloads.content import content_text, image_in, is_media, result_parts
from recalld_server.sessions.payloads.facts import PayloadFacts, Reading, name_key
from recalld_server.sessions.payloads.parts import Text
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
        call_id, name = text_at(message, "tool_call_id"), text_at(message, "name")
        reading.result(call_id, name, result_parts(content))
        return reading.facts(role)
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, dict) and is_media(part):
            reading.attach(image_in(part) or Text(content_text(part)), text_at(part, "filename"))
        elif not (isinstance(part, dict) and anthropic.read_block(part, reading)):
            reading.say(content_text(part))
    reading.say(text_at(message, "refusal"))
    if audio := object_at(message, "audio"):
        reading.say(text_at(audio, "transcript") or marker("audio"))
    _read_calls(message, reading)
    return reading.facts(role)


def _read_calls(message: JsonObject, reading: Reading) -> None:
    for call in objects_at(message, "tool_calls"):
        tool = object_at(call, "function", "custom")
        call_id, name = text_at(call, "id"), text_at(tool, "name")
        # Some compatible servers send no id.
        keys = [] if call_id else [name_key(name)]
        reading.call(call_id, name, tool.get("arguments", tool.get("input")), keys)
    if legacy := object_at(message, "function_call"):
        name = text_at(legacy, "name")
        reading.call(text_at(legacy, "id"), name, legacy.get("arguments"), [name_key(name)])
