"""Pydantic AI's ModelRequest and ModelResponse."""

from typing import Any

from recalld_server.sessions.payloads import unknown
from recalld_server.sessions.payloads.content import image_from
from recalld_server.sessions.payloads.facts import Reading, id_key, text_of_parts
from recalld_server.sessions.payloads.parts import Image, Text
from recalld_server.sessions.payloads.rendering import (
    JsonObject,
    marker,
    media_kind,
    objects_at,
    render_value,
    text_at,
)
from recalld_server.sessions.payloads.results import result_parts

_FROM_USER = ("user-prompt", "speech")
_FROM_TOOL = ("tool-return", "retry-prompt", "retry-feedback")
_FROM_SYSTEM = ("system-prompt", "instruction", "instruction-delta", "capability")
# The framework's own records, which hold nothing that was said.
_RECORDS = (
    "tool-availability-delta",
    "capability-load-delta",
    "model-settings-delta",
    "instruction-baseline",
)
_FILES = ("binary", "image-url", "audio-url", "video-url", "document-url", "uploaded-file")


def read_message(message: JsonObject, reading: Reading) -> str | None:
    parts = objects_at(message, "parts")
    kinds = [text_at(part, "part_kind") for part in parts]
    is_response = message.get("kind") == "response"
    if not (any(kinds) or (message.get("kind") in ("request", "response") and "parts" in message)):
        return None
    if is_response or {"text", "thinking", "tool-call"} & set(kinds):
        role = "assistant"
    elif any(kind in _FROM_USER for kind in kinds):
        role = "user"
    else:
        role = "tool" if any(kind in _FROM_TOOL for kind in kinds) else "system"
    for kind, part in zip(kinds, parts, strict=True):
        # A run's first request holds the system prompt too, which is not the user's words.
        if role == "system" or kind not in _FROM_SYSTEM:
            _read_part(kind, part, reading)
    return role


def _read_part(kind: str, part: JsonObject, reading: Reading) -> None:
    content, call_id = part.get("content"), text_at(part, "tool_call_id")
    name = text_at(part, "tool_name")
    if kind in ("text", "user-prompt", "file", *_FROM_SYSTEM):
        for item in content if isinstance(content, list) else [content]:
            _read_content(item, reading)
    elif kind == "speech":
        reading.say(text_at(part, "transcript") or marker("audio"))
    elif kind == "thinking":
        reading.think(text_at(part, "content"))
    elif kind == "tool-call":
        reading.call(call_id, name, part.get("args"))
    elif kind == "builtin-tool-call":
        reading.hosted_call(name, part.get("args"), id_key(call_id))
    elif kind == "builtin-tool-return":
        reading.hosted_result(id_key(call_id), text_of_parts(_returned(content)))
    elif kind in _FROM_TOOL and name:
        failed = kind != "tool-return" or text_at(part, "outcome") not in ("", "success")
        reading.result(call_id, name, _returned(content), is_error=failed)
    elif kind in _FROM_TOOL:
        # A validator's complaint about an answer. Its id names no call.
        reading.hosted_result("", render_value(content))
    elif kind == "compaction":
        reading.attach(Text(marker("compaction")))
    elif kind not in _RECORDS:
        unknown.read(part, reading)


def _read_content(item: object, reading: Reading) -> None:
    if not isinstance(item, dict):
        reading.say(render_value(item))
    elif item.get("kind") in _FILES:
        reading.attach(_file(item))
    elif item.get("kind") in ("text-content", "structured-content"):
        reading.say(text_at(item, "content"))
    elif item.get("kind") != "cache-point":
        unknown.read(item, reading)


def _returned(content: object) -> list[Text | Image]:
    items: list[Any] = content if isinstance(content, list) else [content]
    is_file = [isinstance(item, dict) and item.get("kind") in _FILES for item in items]
    if not any(is_file):
        return result_parts(content)
    return [
        _file(x) if file else Text(render_value(x)) for x, file in zip(items, is_file, strict=True)
    ]


def _file(item: JsonObject) -> Text | Image:
    media_type = text_at(item, "media_type")
    kind = media_kind(media_type or text_at(item, "kind").removesuffix("-url"))
    image = image_from(text_at(item, "data", "url"), media_type) if kind == "image" else None
    return image or Text(marker(kind))
