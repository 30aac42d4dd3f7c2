"""Reads and writes JSON of any shape, since a payload may hold anything in any field."""

import json
import re
from contextlib import suppress
from functools import cache
from typing import Any

from recalld_server.messages.model import Json, Native
from recalld_server.requests.json_text import Number, parse_json, without_surrogates

MAX_DEPTH = 32
_MAX_WRITTEN_DEPTH = 128
_MAX_SENT_DEPTH = 64
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)
# Marks for a cache, of which a request may have only a few, and what SDKs add to a reply.
_NEVER_SENT = frozenset(
    ("cache_control", "prompt_cache_breakpoint", "providerOptions", "providerMetadata", "index")
) | {"parsed", "parsed_output", "parsed_arguments", "partial_json", "created_by"}


def parse(text: str) -> Any:
    """Replaces half of a surrogate pair, which JSON can escape but UTF-8 can't hold."""
    if _SURROGATE.search(text):
        text = _ESCAPE.sub(lambda escape: r"\ufffd" if escape[1] else escape[0], text)
    try:
        return parse_json(text)
    except RecursionError:
        # A tool's arguments, or a payload stored before depth had a limit, are then plain text.
        return text


def text_at(source: Json, *keys: str) -> str:
    """The first of the fields that holds text."""
    for key in keys:
        if isinstance(value := source.get(key), str) and value:
            return value
    return ""


def object_at(source: Json, *keys: str) -> Json:
    """The first of the fields that holds an object."""
    for key in keys:
        if isinstance(value := source.get(key), dict):
            return value
    return {}


def objects_at(source: Json, key: str) -> list[Json]:
    items = source.get(key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def given(**fields: object) -> Json:
    return {key: value for key, value in fields.items() if value}


def without(source: Json, *keys: str) -> Json:
    return {key: value for key, value in source.items() if key not in keys}


def rest_of(block: Json, *read: str) -> Json:
    """The other fields. SDKs write null for a reply's unset ones, which requests don't allow."""
    return {
        key: value
        for key, value in block.items()
        if value is not None and key not in read and key not in _NEVER_SENT
    }


def native(provider: str, data: Json, signature: str = "") -> Native | None:
    """None if the data could not be sent."""
    if not (data or signature):
        return _bare_native(provider)
    sendable = parse_object(json_text(data)) if data else {}
    return None if sendable is None else Native(provider, sendable, signature)


# Most parts have no more than this, so they share one. Nothing changes a part's data in place.
_bare_native = cache(Native)


def parse_object(text: str) -> Json | None:
    """None unless the text is an object that can be written out again and read by any parser."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict) and _is_within(value, _MAX_SENT_DEPTH):
            written = dumps(value)
            cleaned = without_surrogates(written)
            return value if cleaned == written else parse_object(cleaned)
    return None


def _is_within(value: Any, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    inner = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(_is_within(own, depth - 1) for own in inner)


def dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def json_text(value: object) -> str:
    """Real JSON, with numbers as they were written."""
    return _write(value, _MAX_WRITTEN_DEPTH, escapes=True)


def render_value(value: object) -> str:
    """Text as it is, nothing for null, and anything else like JSON without escapes."""
    if value is None:
        return ""
    return value if isinstance(value, str) else _write(value, MAX_DEPTH, escapes=False)


def _write(value: object, depth: int, *, escapes: bool) -> str:
    if isinstance(value, Number):
        return value.text
    if isinstance(value, str) and not escapes:
        return f'"{value}"'
    if not isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    if depth == 0:
        return '"…"' if escapes else "…"
    if isinstance(value, list):
        return "[" + ", ".join([_write(own, depth - 1, escapes=escapes) for own in value]) + "]"
    fields = [
        f"{_write(key, 0, escapes=escapes)}: {_write(own, depth - 1, escapes=escapes)}"
        for key, own in value.items()
    ]
    return "{" + ", ".join(fields) + "}"
