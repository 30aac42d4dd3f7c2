"""LLaMA-Factory's content parts. Each has a `type`, and its data under `value`."""

from contextlib import suppress

from recalld_server.requests.json_text import parse_json
from recalld_server.sessions.payloads.facts import Reading, name_key
from recalld_server.sessions.payloads.rendering import JsonObject, text_at


def read_part(part: JsonObject, reading: Reading) -> bool:
    kind, value = text_at(part, "type"), part.get("value")
    if not isinstance(value, str) or "text" in part:
        return False
    if kind == "text":
        reading.say(value)
    elif kind == "reasoning":
        reading.think(value)
    elif kind == "tool_call":
        _read_call(value, reading)
    else:
        return False
    return True


def _read_call(text: str, reading: Reading) -> None:
    call = None
    with suppress(ValueError):
        call = parse_json(text)
    if isinstance(call, dict) and (name := text_at(call, "name")):
        reading.call("", name, call.get("arguments"), [name_key(name)])
    else:
        reading.hosted_call("", text)
