"""Gemini `generateContent`, with the field names of the REST API."""

import mimetypes
from collections.abc import Sequence
from typing import Any

from pydantic.alias_generators import to_camel

from recalld_server.context.prompts.formats import base
from recalld_server.context.prompts.formats.base import Content, Format, Json, Native
from recalld_server.sessions.payloads.parts import Call, Image, Result, Text

_TEXT_FIELDS = ("text", "thoughtSignature")
_OBJECT_FIELDS = (
    *("inlineData", "fileData", "functionCall", "functionResponse"),
    *("executableCode", "codeExecutionResult", "toolCall", "toolResponse"),
)
_DATA_FIELDS: dict[str, type] = dict.fromkeys(_OBJECT_FIELDS, dict)
_DATA_FIELDS |= dict.fromkeys(_TEXT_FIELDS, str)
# These hold the tool's own data, whose keys and nulls must stay as they are.
_TOOL_DATA = ("args", "response", "partMetadata")
# What Google documents for a call that Gemini did not make, and so did not sign.
_NO_SIGNATURE = "skip_thought_signature_validator"


class Gemini(Format):
    strict_roles = True
    results_hold_images = False
    matches_by_name = True

    def native(self, payload: Json) -> Native | None:
        match payload:
            case {"candidates": [{"content": dict(content)}, *_]} | {"content": dict(content)}:
                payload = content
        if payload.get("role") not in ("user", "model", "function", "tool", None):
            return None
        if not base.are_objects(payload.get("parts")):
            return None
        parts = [_in_rest_form(part) for part in payload["parts"]]
        if not all(map(_is_part, parts)):
            return None
        is_model = payload.get("role") == "model" or any("functionCall" in part for part in parts)
        native, others = Native("assistant" if is_model else "user"), []
        for part in parts:
            if "functionResponse" in part:
                native.results.append({"role": "user", "parts": [part]})
            elif part != {"text": ""}:
                others.append(part)
        if others:
            native.messages = [{"role": "model" if is_model else "user", "parts": others}]
        return native

    def message(self, role: str, content: Content, calls: Sequence[Call] = ()) -> list[Json]:
        made = [
            {"functionCall": _naming(call) | {"args": base.arguments_of(call)}} for call in calls
        ]
        role = "model" if role == "assistant" else "user"
        return [{"role": role, "parts": [*map(_part, content), *made]}]

    def result(self, call: Call, result: Result) -> Json:
        response = {"error" if result.is_error else "output": base.plain_text(result.content)}
        answer = _naming(call) | {"response": response}
        return {"role": "user", "parts": [{"functionResponse": answer}]}

    def put_first(self, message: Json, text: str) -> None:
        message["parts"].insert(0, {"text": text})

    def prompt(self, system: str, messages: list[Json]) -> Json:
        joined: list[Json] = []
        for message in messages:
            # The content that answers calls must hold their responses and nothing else.
            if joined and _kind(joined[-1]) == _kind(message):
                joined[-1]["parts"] += message["parts"]
            else:
                joined.append(message)
        instruction = {"systemInstruction": {"parts": [{"text": system}]}} if system else {}
        return instruction | {"contents": joined}

    def mark_converted(self, message: Json) -> None:
        first_call = next(part for part in message["parts"] if "functionCall" in part)
        first_call["thoughtSignature"] = _NO_SIGNATURE


def _is_part(part: Json) -> bool:
    fields = part.keys() & _DATA_FIELDS
    if "type" in part or "partKind" in part or not fields:
        return False
    return (
        all(isinstance(part[key], _DATA_FIELDS[key]) for key in fields)
        and isinstance(part.get("functionCall", {}).get("args", {}), dict)
        and isinstance(part.get("functionResponse", {}).get("response", {}), dict)
    )


def _kind(message: Json) -> tuple[str, bool]:
    return message["role"], "functionResponse" in message["parts"][0]


def _naming(call: Call) -> Json:
    return ({"id": call.id} if call.id else {}) | {"name": call.name}


def _in_rest_form(value: Any) -> Any:
    """The Python SDK writes snake_case and nulls, which the JavaScript SDK would drop unread."""
    if isinstance(value, list):
        return [_in_rest_form(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = ((to_camel(k) if "_" in k else k, own) for k, own in value.items() if own is not None)
    return {key: own if key in _TOOL_DATA else _in_rest_form(own) for key, own in fields}


def _part(part: Text | Image) -> Json:
    if isinstance(part, Text):
        return {"text": part.text}
    if part.data:
        return {"inlineData": {"mimeType": part.media_type, "data": part.data}}
    media_type = part.media_type or mimetypes.guess_type(part.url)[0] or "image/jpeg"
    return {"fileData": {"mimeType": media_type, "fileUri": part.url}}
