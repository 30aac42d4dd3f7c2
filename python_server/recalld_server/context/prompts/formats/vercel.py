"""The Vercel AI SDK's ModelMessage, as its versions 6 and 7 take it."""

from collections.abc import Sequence

from recalld_server.context.prompts.formats import base
from recalld_server.context.prompts.formats.base import Content, Format, Json, Native
from recalld_server.sessions.payloads.parts import Call, Image, Result, Text

# By type: a field that the part needs, and what that field holds.
_Parts = dict[str, tuple[str, type]]
_COMMON: _Parts = {"text": ("text", str), "file": ("mediaType", str)}
_RESULT: _Parts = {"tool-result": ("output", dict)}
_PARTS_BY_ROLE: dict[str, _Parts] = {
    "user": _COMMON | {"image": ("image", str)},
    "assistant": _COMMON
    | _RESULT
    | {
        "reasoning": ("text", str),
        "reasoning-file": ("mediaType", str),
        "custom": ("kind", str),
        "tool-call": ("toolCallId", str),
        "tool-approval-request": ("toolCallId", str),
    },
    "tool": _RESULT | {"tool-approval-response": ("approvalId", str)},
}


class Vercel(Format):
    # The SDK may send the prompt to any provider.
    strict_roles = True
    results_hold_images = False

    def native(self, payload: Json) -> Native | None:
        role, content = str(payload.get("role")), payload.get("content")
        if role not in _PARTS_BY_ROLE or payload.get("name") or payload.get("tool_calls"):
            return None
        message: Json = {"role": role}
        if isinstance(options := payload.get("providerOptions"), dict):
            message["providerOptions"] = options
        if isinstance(content, str):
            if role == "tool" or not content.strip() or "<think>" in content:
                return None
            return Native(role, [message | {"content": content}])
        if not (isinstance(content, list) and base.are_objects(content)):
            return None
        if not (base.have_fields(content, _PARTS_BY_ROLE[role]) and all(map(_is_whole, content))):
            return None
        if role == "tool":
            return _tool_message(message, content)
        parts = _for_the_provider(content)
        return Native(role, [message | {"content": parts}]) if parts else None

    def message(self, role: str, content: Content, calls: Sequence[Call] = ()) -> list[Json]:
        if not (calls or base.has_images(content)):
            return [{"role": role, "content": base.plain_text(content)}]
        if role != "user" and content:
            content = [Text(base.plain_text(content))]
        made = [
            {"type": "tool-call", **_named(call), "input": base.arguments_of(call)}
            for call in calls
        ]
        return [{"role": role, "content": [*map(_part, content), *made]}]

    def result(self, call: Call, result: Result) -> Json:
        kind = "error-text" if result.is_error else "text"
        output = {"type": kind, "value": base.plain_text(result.content)}
        part = {"type": "tool-result", **_named(call), "output": output}
        return {"role": "tool", "content": [part]}

    def needs_next(self, message: Json) -> bool:
        return all(part["type"] == "reasoning" for part in _parts(message))

    def put_first(self, message: Json, text: str) -> None:
        message["content"] = [_part(Text(text)), *_parts(message)]

    def prompt(self, system: str, messages: list[Json]) -> Json:
        joined: list[Json] = []
        for message in messages:
            if joined and _belong_together(joined[-1], message):
                both = _parts(joined[-1]) + _parts(message)
                joined[-1] = joined[-1] | message | {"content": both}
            else:
                joined.append(message)
        return ({"system": system} if system else {}) | {"messages": joined}


def _belong_together(first: Json, second: Json) -> bool:
    """Only results may follow calls, and the SDK looks for a step's results in one message."""
    if first["role"] != second["role"]:
        return False
    return first["role"] == "tool" or any(part["type"] == "tool-call" for part in _parts(first))


def _is_whole(part: Json) -> bool:
    """False for a part of version 4, and for another library's part of the same type."""
    match part:
        case {"type": "tool-call"}:
            return "input" in part and isinstance(part.get("toolName"), str)
        case {"type": "tool-result"}:
            return "type" in part["output"] and isinstance(part.get("toolCallId"), str)
        case {"type": "file"}:
            return isinstance(part.get("data"), str | dict)
    return True


def _tool_message(message: Json, content: list[Json]) -> Native:
    results = [part for part in content if part["type"] == "tool-result"]
    verdicts = [part for part in content if "approvalId" in part and part.get("providerExecuted")]
    return Native(
        "user",
        messages=[message | {"content": verdicts}] if verdicts else [],
        results=[message | {"content": [part]} for part in results],
    )


def _for_the_provider(content: list[Json]) -> list[Json]:
    """Without empty text, and without requests to approve a tool that the SDK runs itself."""
    hosted = [part.get("toolCallId") for part in content if part.get("providerExecuted")]
    return [
        part
        for part in content
        if (part["type"] != "text" or part["text"].strip() or part.get("providerOptions"))
        and (part["type"] != "tool-approval-request" or part["toolCallId"] in hosted)
    ]


def _named(call: Call) -> Json:
    return {"toolCallId": call.id, "toolName": call.name}


def _parts(message: Json) -> list[Json]:
    content = message["content"]
    return [_part(Text(content))] if isinstance(content, str) else content


def _part(part: Text | Image) -> Json:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    media_type = part.media_type or "image/*"
    return {"type": "file", "mediaType": media_type, "data": part.data or part.url}
