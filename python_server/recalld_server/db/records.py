"""Rows as the parameters of one statement: as JSON, with their bulky columns in binary beside it.

In JSON, bytes and terms would take over twice the room, and one call would hold the GIL to write
them all.
"""

import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import psycopg
from psycopg.adapt import Dumper

from recalld_server.db.values import to_json

# A statement takes rows until their bulky columns have this size.
_STATEMENT_BYTES = 1024 * 1024
# Rows are prepared on the event loop, which 1,000 of them would hold for 30 ms.
_STATEMENT_ROWS = 250
# In the JSON, each of these columns has the start and the length of its value in a parameter.
_BYTES = "substring(%(row_bytes)b::bytea FROM r.{0}[1] FOR r.{0}[2])"
_BULKY = {
    "body": _BYTES,
    "payload": _BYTES,
    "folded": f"convert_from({_BYTES}, 'UTF8')",
    "terms": "(%(row_terms)b::bigint[])[r.{0}[1] : r.{0}[1] + r.{0}[2] - 1]",
}
_BIGINT = psycopg.postgres.types["int8"]
_ARRAY_HEADER = struct.Struct("!5i")
_ARRAY_ELEMENT = np.dtype([("size", ">i4"), ("value", ">i8")])


class _Terms(list[Any]):
    """Arrays of int64, to be sent as one bigint[]."""


class _TermsDumper(Dumper):
    format = psycopg.pq.Format.BINARY
    oid = _BIGINT.array_oid

    def dump(self, obj: _Terms) -> bytearray:
        count = sum(map(len, obj))
        data = bytearray(_ARRAY_HEADER.size + count * _ARRAY_ELEMENT.itemsize)
        _ARRAY_HEADER.pack_into(data, 0, 1, 0, _BIGINT.oid, count, 1)
        elements = np.frombuffer(data, _ARRAY_ELEMENT, offset=_ARRAY_HEADER.size)
        elements["size"] = 8
        np.concatenate(obj, out=elements["value"])
        return data


psycopg.adapters.register_dumper(_Terms, _TermsDumper)


def records_sql(fields: Mapping[str, str], more: str = "") -> str:
    """For a FROM: the rows of `record_params`, as `r`. `more` defines other columns, as SQL."""
    kinds = {**dict(column.split() for column in more.split(",") if column), **fields}
    values = (f"{_BULKY.get(name, 'r.{0}').format(name)} AS {name}" for name in kinds)
    columns = (f"{name} {'integer[]' if name in _BULKY else kind}" for name, kind in kinds.items())
    return f"""(
    SELECT {", ".join(values)} FROM json_to_recordset(%(rows)s::json) r ({", ".join(columns)})
  ) r"""


def record_params(rows: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """It changes the rows. `body`, `payload` and `folded` are bytes, and `terms` is an array."""
    listed, pieces, terms = list(rows), [], _Terms()
    next_byte = next_term = 1
    for row in listed:
        for name in ("body", "payload", "folded"):
            if (value := row.get(name)) is not None:
                pieces.append(value)
                row[name], next_byte = (next_byte, len(value)), next_byte + len(value)
        terms.append(value := row["terms"])
        row["terms"], next_term = (next_term, len(value)), next_term + len(value)
    return {"rows": to_json(listed), "row_bytes": b"".join(pieces), "row_terms": terms}


def record_bytes(row: Mapping[str, Any]) -> int:
    texts = (row.get(name) or b"" for name in ("body", "payload", "folded"))
    return sum(map(len, texts)) + len(row["terms"]) * _ARRAY_ELEMENT.itemsize


def statement_slices(items: Sequence[Any], size_of: Callable[[Any], int]) -> Iterator[slice]:
    """Runs of the items that each make a statement of bounded size."""
    start = size = 0
    for end, item in enumerate(items, 1):
        is_last = end in (len(items), start + _STATEMENT_ROWS)
        if is_last or (size := size + size_of(item)) >= _STATEMENT_BYTES:
            yield slice(start, end)
            start, size = end, 0
