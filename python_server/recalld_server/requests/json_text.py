"""Parses all of JSON with the standard library: numbers of any size, nested to any depth."""

import json
import re
from itertools import islice
from typing import Any, NoReturn

_SURROGATE = re.compile("[\ud800-\udfff]")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"?|(?P<open>[\[{])|(?P<close>[\]}])|(?P<bad>NaN|-?Infinity)')
_STRING_OR_SEPARATOR = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([,\[{])')
_LEVELS_PER_PART = 100

# The start, end and value of each part that has been parsed.
_Parts = list[tuple[int, int, Any]]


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
    """The value, with each number a `Number`. A `ValueError` gives a position, but no text."""
    try:
        try:
            return _DECODER.decode(text)
        except (RecursionError, _ConstantError):
            return _parse_in_parts(text)
    except json.JSONDecodeError as error:
        problem = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
        raise ValueError(f"{problem} at position {error.pos}") from None


def has_more_values(text: str, most: int) -> bool:
    """Whether it has more than so many commas and opening brackets outside its strings."""
    if len(text) <= most or sum(map(text.count, ",[{")) <= most:
        return False
    separators = (token for token in _STRING_OR_SEPARATOR.finditer(text) if token[1])
    return any(islice(separators, most, None))


def without_surrogates(text: str) -> str:
    """JSON can escape half of a surrogate pair, which UTF-8 and so protobuf can't hold."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _parse_in_parts(text: str) -> Any:
    """`json` recurses, so deep text is given to it a hundred levels at a time, innermost first."""
    unclosed: list[tuple[int, _Parts]] = [(0, [])]
    depth = 0
    for token in _TOKEN.finditer(text):
        if token["bad"]:
            raise json.JSONDecodeError("Expecting value", text, token.start())
        if token["open"] and (depth := depth + 1) % _LEVELS_PER_PART == 0:
            unclosed.append((token.start(), []))
        if token["close"]:
            if depth % _LEVELS_PER_PART == 0 and len(unclosed) > 1:
                (start, inner), end = unclosed.pop(), token.end()
                unclosed[-1][1].append((start, end, _parse_part(text, start, end, inner)))
            depth -= 1
    start, inner = unclosed[-1]
    return _parse_part(text, start, len(text), inner)


def _parse_part(text: str, start: int, end: int, inner: _Parts) -> Any:
    """Each inner part is written as NaN, which `parse_constant` replaces with the part's value."""
    edges = [start, *(edge for part in inner for edge in part[:2]), end]
    outer = "NaN".join(text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))
    values = (value for _, _, value in inner)
    try:
        return json.loads(
            outer, parse_int=Number, parse_float=Number, parse_constant=lambda _: next(values)
        )
    except json.JSONDecodeError as error:
        at = start + error.pos
        for first, last, _ in inner:
            at += last - first - len("NaN") if at > first else 0
        raise json.JSONDecodeError(error.msg, text, at) from None
