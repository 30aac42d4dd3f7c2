"""Parts as the API has them, and as they are stored when a caller writes them."""

import base64
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import assert_never

from google.protobuf import json_format

from recalld.v1 import common_pb2 as api
from recalld_server.messages.json_values import dumps, json_text, parse_object, text_at
from recalld_server.messages.model import (
    Call,
    Content,
    File,
    Image,
    Json,
    Media,
    Native,
    Opaque,
    Part,
    Reasoning,
    Result,
    Text,
)
from recalld_server.messages.reading import Reading

_STORED_KEY = "recalld_parts"
_STORED_START = f'{{"{_STORED_KEY}":['


def to_api(parts: Iterable[Part]) -> list[api.MessagePart]:
    return [_part_to_api(part) for part in parts]


def _part_to_api(part: Part) -> api.MessagePart:
    sent = api.MessagePart()
    match part:
        case Text():
            sent.text = part.text
        case Image():
            sent.image.CopyFrom(_media_to_api(part))
        case File():
            sent.file.CopyFrom(_media_to_api(part))
        case Reasoning():
            sent.reasoning = part.text
        case Opaque():
            sent.opaque = part.text
        case Call():
            arguments = part.arguments or "{}"
            made = api.ToolCall(id=part.id, name=part.name, arguments=arguments, hosted=part.hosted)
            sent.tool_call.CopyFrom(made)
        case Result():
            answer = api.ToolResult(call_id=part.call_id, name=part.name, parts=to_api(part.parts))
            answer.failed, answer.hosted = part.failed, part.hosted
            sent.tool_result.CopyFrom(answer)
        case _:
            assert_never(part)
    if own := part.native:
        sent.provider, sent.signature = own.provider, own.signature
        sent.provider_json = dumps(own.data) if own.data else ""
    return sent


def _media_to_api(media: Media) -> api.Media:
    sent = api.Media(media_type=media.media_type, url=media.url, name=media.name)
    # A payload's data was never checked. What is not base64 has no bytes to give.
    with suppress(ValueError):
        sent.data = base64.b64decode(media.data + "==")
    return sent


def from_api(parts: Iterable[api.MessagePart]) -> tuple[Part, ...]:
    return tuple(map(_part_from_api, parts))


def _part_from_api(part: api.MessagePart) -> Part:
    data = (parse_object(part.provider_json) if part.provider_json else None) or {}
    own = Native(part.provider, data, part.signature) if part.provider else None
    match kind := part.WhichOneof("kind"):
        case "image" | "file":
            media = part.image if kind == "image" else part.file
            fields = (media.media_type, base64.b64encode(media.data).decode(), media.url)
            return (Image if kind == "image" else File)(*fields, media.name, own)
        case "reasoning":
            return Reasoning(part.reasoning, own)
        case "opaque":
            return Opaque(part.opaque, own)
        case "tool_call":
            made = part.tool_call
            return Call(made.id, made.name, made.arguments, made.hosted, own)
        case "tool_result":
            answer = part.tool_result
            content = tuple(p for p in from_api(answer.parts) if isinstance(p, Content))
            return Result(answer.call_id, answer.name, content, answer.failed, answer.hosted, own)
    return Text(part.text, own)


def stored_payload(role: str, parts: Sequence[api.MessagePart]) -> str:
    """Written parts are kept as a payload, so all that handles payloads handles them too."""
    return dumps({_STORED_KEY: list(map(json_format.MessageToDict, parts)), "role": role})


def holds_parts(payload_json: str) -> bool:
    return payload_json.startswith(_STORED_START)


def read_stored(payload: Json, reading: Reading) -> str | None:
    if _STORED_KEY not in payload:
        return None
    try:
        entry = json_format.Parse(json_text({"parts": payload[_STORED_KEY]}), api.Entry())
    except json_format.ParseError:
        return None
    reading.parts += from_api(entry.parts)
    reading.leads_next = bool(reading.parts) and all(
        isinstance(p, Reasoning) for p in reading.parts
    )
    return text_at(payload, "role")
