"""Counts the items of a request before it is parsed.

An empty message takes two bytes to send and over a hundred to hold, and the parser holds the GIL.
"""

from contextlib import suppress
from functools import cache
from typing import Any

from recalld_server.errors import check_limit

MAX_ITEMS = 500_000
# The parser refuses deeper messages.
_MAX_DEPTH = 101
_VARINT, _BYTES = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}
_LONGEST_VARINT = 10


def check_items(data: bytes, descriptor: Any) -> None:
    """Items are nested messages and the members of lists, but for the numbers of vectors."""
    items, at, end, fields = 0, 0, len(data), _counted_fields(descriptor)
    outer: list[tuple[int, dict[int, Any]]] = []
    # Bytes that end too soon are for the parser to refuse.
    with suppress(IndexError):
        while items <= MAX_ITEMS and len(outer) <= _MAX_DEPTH:
            if at >= end:
                at, (end, fields) = end, outer.pop()
                continue
            tag, at = _varint(data, at)
            field, kind = fields.get(tag >> 3), tag & 7
            items += field is not None
            if kind not in (_VARINT, _BYTES):
                at += _FIXED_WIDTHS.get(kind, 0)
                continue
            length, at = _varint(data, at)
            if kind == _VARINT:
                continue
            if field and field.message_type:
                outer.append((end, fields))
                end, fields = min(at + length, end), _counted_fields(field.message_type)
            else:
                # Packed integers take at least a byte each.
                items += min(length, end - at) if field and field.type != field.TYPE_STRING else 0
                at += length
    check_limit("the request", items, MAX_ITEMS, "nested messages and list items")


@cache
def _counted_fields(descriptor: Any) -> dict[int, Any]:
    return {
        field.number: field
        for field in descriptor.fields
        if field.message_type
        or (isinstance(field.default_value, list) and field.type != field.TYPE_FLOAT)
    }


def _varint(data: bytes, at: int) -> tuple[int, int]:
    if (value := data[at]) < 0x80:
        return value, at + 1
    value = 0
    for place in range(_LONGEST_VARINT):
        value |= (data[at + place] & 0x7F) << 7 * place
        if data[at + place] < 0x80:
            break
    return value, at + place + 1
