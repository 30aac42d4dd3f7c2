"""Metadata as plain JSON values, refusing what jsonb or JSON can't hold."""

import math
from collections.abc import Callable
from itertools import count
from typing import Any

from google.protobuf.struct_pb2 import Struct, Value

from recalld_server.db.values import to_json
from recalld_server.errors import check_limit, invalid
from recalld_server.requests.checks import check_no_nul
from recalld_server.settings import Settings

# Takes the depth of each value and container.
Check = Callable[[int], None]
# As protobuf, a value takes at most six times its size as JSON.
_MOST_TIMES_JSON = 8


def read_metadata(field: str, metadata: Struct, settings: Settings) -> dict[str, Any]:
    plain = _object(field, metadata, 1, _limits(field, metadata, settings))
    check_limit(field, len(to_json(plain).encode()), settings.max_metadata_bytes, "bytes")
    return plain


def read_value(field: str, value: Value, settings: Settings) -> Any:
    plain = _value(field, value, 0, _limits(field, value, settings))
    check_limit(field, len(to_json(plain).encode()), settings.max_metadata_bytes, "bytes")
    return plain


def _limits(field: str, given: Struct | Value, settings: Settings) -> Check:
    """Refuses what is far too large without reading all of it."""
    most, values = settings.max_metadata_bytes, count(1)
    if (size := given.ByteSize()) > _MOST_TIMES_JSON * most:
        check_limit(field, size, most, "bytes")

    def check(depth: int) -> None:
        check_limit(field, depth, settings.max_metadata_depth, "levels")
        check_limit(field, next(values), most, "bytes")

    return check


def _object(field: str, struct: Struct, depth: int, check: Check) -> dict[str, Any]:
    check(depth)
    for key in struct.fields:
        check_no_nul(field, key)
    return {key: _value(field, value, depth, check) for key, value in struct.fields.items()}


def _value(field: str, value: Value, depth: int, check: Check) -> Any:
    check(depth)
    match value.WhichOneof("kind"):
        case "string_value":
            check_no_nul(field, value.string_value)
            return value.string_value
        case "number_value":
            number = value.number_value
            if not math.isfinite(number):
                raise invalid(field, "must hold only finite numbers", number)
            return int(number) if number.is_integer() and abs(number) <= 2**53 else number
        case "bool_value":
            return value.bool_value
        case "struct_value":
            return _object(field, value.struct_value, depth + 1, check)
        case "list_value":
            check(depth + 1)
            return [_value(field, item, depth + 1, check) for item in value.list_value.values]
        case "null_value":
            return None
    raise invalid(field, "holds a value of no kind")
