"""Turns parsed JSON of any shape into text that people and search can read."""

import json
import re
from contextlib import suppress
from typing import Any

from recalld_server.requests.json_text import Number, parse_json

JsonObject = dict[str, Any]

MAX_DEPTH = 32
_MAX_JSON_DEPTH = 128
_LABEL_CHARS = 200
_DATA_URL = re.compile(r"data:([\w.+-]{0,40})[\w/.+;=-]{0,120};base64,[\w+/=-]*", re.ASCII)
_LONG_RUN = re.compile(r"(?<![\w+/-])[\w+/-]{256,}=*", re.ASCII)
_BASE64_ALPHABETS = (re.compile("[A-Z]"), re.compile("[a-z]"), re.compile("[0-9]"))


def text_at(source: JsonObject, *keys: str) -> str:
    """The first of the fields that holds text."""
    for key in keys:
        if isinstance(value := source.get(key), str) and value:
            return value
    return ""


def object_at(source: JsonObject, *keys: str) -> JsonObject:
    """The first of the fields that holds an object."""
    for key in keys:
        if isinstance(value := source.get(key), dict):
            return value
    return {}


def objects_at(source: JsonObject, key: str) -> list[JsonObject]:
    items = source.get(key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def lines(*texts: str) -> str:
    return "\n".join(filter(None, texts))


def marker(kind: str, label: str = "") -> str:
    """Stands for an image or a file."""
    if not label or label.startswith("data:"):
        return f"[{kind}]"
    return f"[{kind}: {label[:_LABEL_CHARS]}]"


def media_kind(media_type: str) -> str:
    kind = media_type.partition("/")[0]
    return kind if kind in ("image", "audio", "video") else "file"


def render_call(name: str, arguments: object) -> str:
    if isinstance(arguments, str) and "\\" in arguments:
        # Escapes such as \u00e9 and \n would hide words from search.
        with suppress(ValueError):
            arguments = parse_json(arguments)
    return f"{name or 'tool'}({render_value(arguments)})"


def render_value(value: object) -> str:
    """Text as it is, nothing for null, and anything else like JSON without escapes."""
    if value is None:
        return ""
    return value if isinstance(value, str) else _render_nested(value, MAX_DEPTH)


def _render_nested(value: object, depth: int) -> str:
    if isinstance(value, str):
        return f'"{value}"'
    if isinstance(value, Number):
        return value.text
    if not isinstance(value, list | dict):
        return "null" if value is None else str(value).lower()
    if depth == 0:
        return "…"
    if isinstance(value, list):
        return "[" + ", ".join(_render_nested(item, depth - 1) for item in value) + "]"
    fields = (f'"{key}": {_render_nested(item, depth - 1)}' for key, item in value.items())
    return "{" + ", ".join(fields) + "}"


def json_text(value: object, depth: int = _MAX_JSON_DEPTH) -> str:
    """Real JSON, with numbers as they were written."""
    if isinstance(value, Number):
        return value.text
    if not isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    if depth == 0:
        return '"…"'
    if isinstance(value, list):
        return "[" + ",".join([json_text(item, depth - 1) for item in value]) + "]"
    fields = [f"{json_text(key)}:{json_text(item, depth - 1)}" for key, item in value.items()]
    return "{" + ",".join(fields) + "}"


def without_base64(text: str) -> str:
    """Tools put files into plain strings too, where no field's name gives them away."""
    text = _DATA_URL.sub(lambda url: marker(media_kind(url[1])), text)
    return _LONG_RUN.sub(lambda run: marker("data") if _is_base64(run[0]) else run[0], text)


def _is_base64(run: str) -> bool:
    return all(alphabet.search(run) for alphabet in _BASE64_ALPHABETS)
