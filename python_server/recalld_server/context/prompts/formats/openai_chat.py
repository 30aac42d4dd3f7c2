"""OpenAI Chat Completions."""

import re
from collections.abc import Sequence

from recalld_server.context.prompts.formats import base
from recalld_server.context.prompts.formats.base import Content, Format, Json, Native
from recalld_server.sessions.payloads.parts import Call, Result, Text

_TEXT_PART: dict[str, tuple[str, type]] = {"text": ("text", str)}
_PARTS_BY_ROLE: dict[str, dict[str, tuple[str, type]]] = {
    "system": _TEXT_PART,
    "developer": _TEXT_PART,
    "tool": _TEXT_PART,
    "assistant": _TEXT_PART | {"refusal": ("refusal", str)},
    "user": _TEXT_PART | {kind: (kind, dict) for kind in ("image_url", "input_audio", "file")},
}
_NULLABLE = ("content", "refusal", "audio", "function_call")
# Compatible servers want their own reasoning fields back.
_FIELDS = {"role", "name", "tool_calls", "tool_call_id", *_NULLABLE} | {
    "reasoning_content",
    "reasoning_details",
    "extra_content",
}
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class OpenAIChat(Format):
    results_hold_images = False

    def native(self, payload: Json) -> Native | None:
        match payload:
            case {"choices": [{"message": dict(reply)}, *_]}:
                payload = reply
        role, content = payload.get("role"), payload.get("content")
        if not (isinstance(role, str) and role in _PARTS_BY_ROLE) or payload.get("function_call"):
            return None
        message = base.without_nulls(
            {key: value for key, value in payload.items() if key in _FIELDS}, allowed=_NULLABLE
        )
        if not (calls := message.get("tool_calls")):
            message.pop("tool_calls", None)
        elif not (base.are_objects(calls) and all(map(_is_call, calls))):
            return None
        if not _NAME.fullmatch(str(message.get("name", "-"))):
            return None
        if isinstance(audio := message.get("audio"), dict):
            message["audio"] = {"id": audio.get("id")}
        if content and isinstance(content, list):
            if not (base.are_objects(content) and base.have_fields(content, _PARTS_BY_ROLE[role])):
                return None
            for part in content:
                # These belong to Anthropic's text blocks, which look the same otherwise.
                part.pop("citations", None)
                part.pop("cache_control", None)
        elif not (isinstance(content, str) or (calls and content is None)):
            return None
        if role == "tool":
            return Native("user", results=[message]) if message.get("tool_call_id") else None
        return Native("system" if role == "developer" else role, [message])

    def message(self, role: str, content: Content, calls: Sequence[Call] = ()) -> list[Json]:
        message: Json = {"role": role, "content": base.plain_text(content) or None}
        if role == "user" and base.has_images(content):
            message["content"] = [
                {"type": "text", "text": part.text}
                if isinstance(part, Text)
                else {"type": "image_url", "image_url": {"url": base.image_url(part)}}
                for part in content
            ]
        if calls:
            message["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": base.arguments_text(call)},
                }
                for call in calls
            ]
        return [message]

    def result(self, call: Call, result: Result) -> Json:
        return {"role": "tool", "tool_call_id": call.id, "content": base.result_text(result)}

    def put_first(self, message: Json, text: str) -> None:
        if isinstance(content := message["content"], str):
            message["content"] = f"{text}\n\n{content}"
        else:
            content.insert(0, {"type": "text", "text": text})

    def prompt(self, system: str, messages: list[Json]) -> Json:
        joined: list[Json] = [{"role": "system", "content": system}] if system else []
        for message in messages:
            # Only results may follow calls, so calls that were stored apart become one message.
            if message.get("tool_calls") and joined and joined[-1].get("tool_calls"):
                joined[-1] = _both(joined[-1], message)
            else:
                joined.append(message)
        return {"messages": joined}


def _is_call(call: Json) -> bool:
    match call:
        case {"type": "function", "function": {"name": str(), "arguments": str()}}:
            return True
        case {"type": "custom", "custom": {"name": str(), "input": str()}}:
            return True
    return False


def _both(first: Json, second: Json) -> Json:
    both = first | {"tool_calls": first["tool_calls"] + second["tool_calls"]}
    if second.get("content"):
        both["content"] = _parts(first.get("content")) + _parts(second["content"])
    return both


def _parts(content: str | list[Json] | None) -> list[Json]:
    if not content:
        return []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content
