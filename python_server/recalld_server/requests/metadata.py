"""Metadata as plain JSON values, refusing what jsonb or JSON can't hold."""

import math
from typing import Any

from google.protobuf.struct_pb2 import Struct, Value

from recalld_server.db.values import to_json
from recalld_server.errors import check_limit, invalid
from recalld_server.requests.checks import check_no_nul
from recalld_server.settings import Settings


def read_metadata(field: str, metadata: Struct, settings: Settings) -> dict[str, Any]:
    plain = _object(field, metadata, 1, settings.max_metadata_depth)
    check_limit(field, len(to_json(plain).encode()), settings.max_metadata_bytes, "bytes")
    return plain


def read_value(field: str, value: Value, settings: Settings) -> Any:
    plain = _value(field, value, 0, settings.max_metadata_depth)
    check_limit(field, len(to_json(plain).encode()), settings.max_metadata_bytes, "bytes")
    return plain


def _object(field: str, struct: Struct, depth: int, max_depth: int) -> dict[str, Any]:
    check_limit(field, depth, max_depth, "levels")
    for key in struct.fields:
        check_no_nul(field, key)
    return {key: _value(field, value, depth, max_depth) for key, value in struct.fields.items()}


def _value(field: str, value: Value, depth: int, max_depth: int) -> Any:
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
            return _object(field, value.struct_value, depth + 1, max_depth)
        case "list_value":
            check_limit(field, depth + 1, max_depth, "levels")
            return [_value(field, item, depth + 1, max_depth) for item in value.list_value.values]
        case "null_value":
            return None
    raise invalid(field, "holds a value of no kind")
