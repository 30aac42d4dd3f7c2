"""A strict parser that takes all of JSON: numbers of any size, nested to any depth."""

import json
import re
from typing import Any, NoReturn

_SPACE = re.compile(r"[ \t\n\r]*")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Number:
    """A number as it was written. Python's own types would refuse or round some."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text


class _ConstantError(Exception):
    """NaN or Infinity, which Python's parser knows and JSON does not."""


def _refuse_constant(_: str) -> NoReturn:
    raise _ConstantError


_DECODER = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=_refuse_constant)


def parse_json(text: str) -> Any:
    """The value, with each number a `Number`. A `ValueError` says where it is not JSON."""
    try:
        try:
            return _DECODER.decode(text)
        except (RecursionError, _ConstantError):
            return _parse_without_recursion(text)
    except json.JSONDecodeError as error:
        problem = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
        raise ValueError(f"{problem} at position {error.pos}") from None


def check_json(text: str) -> None:
    """Raises a `ValueError`, which quotes none of the text, unless it is JSON."""
    parse_json(text)


def without_surrogates(text: str) -> str:
    """JSON can escape half of a surrogate pair, which UTF-8 and so protobuf can't hold."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _skip_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _read_scalar(text: str, at: int) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, at)
    except _ConstantError:
        raise json.JSONDecodeError("Expecting value", text, at) from None


def _read_key(text: str, at: int) -> tuple[str, int]:
    if not text.startswith('"', at):
        raise json.JSONDecodeError("Expecting property name enclosed in double quotes", text, at)
    key, at = _read_scalar(text, at)
    at = _skip_space(text, at)
    if not text.startswith(":", at):
        raise json.JSONDecodeError("Expecting ':' delimiter", text, at)
    return key, _skip_space(text, at + 1)


def _parse_without_recursion(text: str) -> Any:
    """Walks arrays and objects with a stack of its own, and leaves the rest to Python's parser."""
    root: list[Any] = []
    unclosed: list[list[Any] | dict[str, Any]] = [root]
    at = 0
    while True:
        at = _skip_space(text, at)
        parent = unclosed[-1]
        key = ""
        if isinstance(parent, dict):
            key, at = _read_key(text, at)
        value: Any
        if opens := text.startswith(("[", "{"), at):
            value, at = [] if text[at] == "[" else {}, at + 1
            unclosed.append(value)
        else:
            value, at = _read_scalar(text, at)
        if isinstance(parent, dict):
            parent[key] = value
        else:
            parent.append(value)

        depth = len(unclosed)
        at = _skip_space(text, at)
        while len(unclosed) > 1 and text.startswith(_closer(unclosed[-1]), at):
            unclosed.pop()
            at = _skip_space(text, at + 1)
        if len(unclosed) == 1:
            if at < len(text):
                raise json.JSONDecodeError("Extra data", text, at)
            return root[0]
        if not (opens and len(unclosed) == depth):
            if not text.startswith(",", at):
                raise json.JSONDecodeError("Expecting ',' delimiter", text, at)
            at += 1


def _closer(container: object) -> str:
    return "]" if isinstance(container, list) else "}"
