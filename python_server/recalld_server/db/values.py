"""Python values as SQL parameters, in forms that are cheap to build."""

import hashlib
import json
import struct
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

import numpy as np
import numpy.typing as npt
from google.protobuf.timestamp_pb2 import Timestamp
from psycopg.adapt import AdaptersMap, Dumper
from psycopg.pq import Format
from psycopg.types.numeric import Int8BinaryDumper, Int8Dumper

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def digest(*parts: str | bytes) -> str:
    """128 bits that identify the parts, as hex. PostgreSQL reads it as a uuid."""
    state = hashlib.blake2b(digest_size=16)
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        state.update(len(data).to_bytes(8))
        state.update(data)
    return state.hexdigest()


def array(items: Iterable[object]) -> str:
    """An array literal of numbers or hex. It is several times cheaper than adapting a list."""
    return "{" + ",".join(map(str, items)) + "}"


def micros(column: str) -> str:
    """SQL for a time as a number. In some time zones, the last day of 9999 is beyond a datetime."""
    return f"(extract(epoch FROM {column}) * 1000000)::bigint"


def json_bytes(data: bytes) -> str:
    """Bytes, as `json_to_recordset` reads them into a bytea column."""
    return "\\x" + data.hex()


def json_time(timestamp: Timestamp) -> str:
    return (_EPOCH + timedelta(0, timestamp.seconds, timestamp.nanos // 1000)).isoformat()


def to_timestamp(moment: datetime) -> Timestamp:
    timestamp = Timestamp()
    timestamp.FromDatetime(moment)
    return timestamp


def register_adapters(adapters: AdaptersMap, vector_oid: int) -> None:
    class VectorDumper(Dumper):
        """A row as a vector, and a matrix as a vector[]. The SQL's cast names the type."""

        format = Format.BINARY

        def dump(self, obj: npt.NDArray[np.float32]) -> bytes:
            width = obj.shape[-1]
            head = struct.pack(">HH", width, 0)
            if obj.ndim == 1:
                return head + obj.astype(">f4").tobytes()
            head = struct.pack(">i", 4 + 4 * width) + head
            rows = (head + row.tobytes() for row in obj.astype(">f4"))
            return struct.pack(">iiIii", 1, 0, vector_oid, len(obj), 1) + b"".join(rows)

    adapters.register_dumper(np.ndarray, VectorDumper)
    # By default an int's type follows its size, and each size would be prepared separately.
    # The text form is for lists, which would otherwise all take the size of a connection's first.
    adapters.register_dumper(int, Int8Dumper)
    adapters.register_dumper(int, Int8BinaryDumper)
