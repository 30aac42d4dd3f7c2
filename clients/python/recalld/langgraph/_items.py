"""How an item is kept as a memory. Stored items depend on this layout."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any

from langgraph.store.base import PutOp, get_text_at_path

from recalld._integration import check_size
from recalld._models.admin import Limits
from recalld._models.memories import Memory, NewMemory
from recalld._wire.json_values import payload_text
from recalld._wire.values import invalid
from recalld.langgraph._filters import digest, stand_ins

#: Tags an item that has text for a query to find.
INDEXED = "indexed"
#: Tags an item with more fields than metadata can stand in for.
WIDE = "wide"

_ROOT = "langgraph"  # Keeps items apart from a scope's other memories.
_LABEL_CHARS = 256


def memory_id(namespace: Sequence[str], key: str) -> str:
    return f"lg_{digest([*namespace, key])}"


def to_path(namespace: Sequence[str]) -> list[str]:
    """A label too long for a path gives way to its digest, behind a period that no label has."""
    return [_ROOT, *(s if len(s) <= _LABEL_CHARS else f".{digest(s)}" for s in namespace)]


def from_path(path: tuple[str, ...]) -> tuple[str, ...] | None:
    """None when only an item under the path can tell the namespace."""
    return None if any(label.startswith(".") for label in path) else path[1:]


def to_memory(op: PutOp, index_fields: Sequence[str], limits: Limits) -> NewMemory:
    if not isinstance(op.value, Mapping):
        raise invalid("value", "must be a dict", op.value)
    payload = payload_text({"namespace": op.namespace, "key": op.key, "value": op.value}, "")
    check_size("value", payload, limits.max_text_bytes, "--max-text-bytes")
    value = json.loads(payload)["value"]
    fields = () if op.index is False else index_fields if op.index is None else op.index
    text = _searchable_text(value, fields, limits)
    metadata = stand_ins(value)
    wide = len(json.dumps(metadata)) > limits.max_metadata_bytes
    content, rest = _split(text, limits.max_content_chars)
    return NewMemory(
        content or "-",
        id=memory_id(op.namespace, op.key),
        path=to_path(op.namespace),
        tags=[tag for tag, holds in ((INDEXED, text), (WIDE, wide)) if holds],
        metadata=None if wide else metadata,
        parts=[rest] if rest else (),
        payload_json=payload,
        ttl=_lifetime(op.ttl),
    )


def size(memory: NewMemory) -> int:
    """At least the bytes that it takes in a request."""
    text = json.dumps([memory.content, memory.parts, memory.path, memory.metadata])
    return len(text) + 16 * len(memory.metadata or ()) + len(memory.payload_json.encode())


def item_fields(memory: Memory) -> dict[str, Any]:
    """The arguments of an `Item`."""
    fields: dict[str, Any] = memory.payload
    return fields | {"created_at": memory.created_at, "updated_at": memory.updated_at}


def well_formed(text: str) -> str:
    return text.encode(errors="replace").decode()


def _lifetime(minutes: float | None) -> timedelta | None:
    if minutes is None:
        return None
    if not 0 < minutes <= 1000 * 365 * 24 * 60:
        raise invalid("ttl", "must be minutes, above 0 and at most 1,000 years", minutes)
    return timedelta(minutes=minutes)


def _searchable_text(value: dict[str, Any], fields: Sequence[str], limits: Limits) -> str:
    lines: list[str] = []
    for field in [fields] if isinstance(fields, str) else fields:
        lines += _leaves("", value) if field == "$" else get_text_at_path(value, field)
    text = well_formed("\n".join(lines)).strip()
    return text.encode()[: limits.max_text_bytes].decode(errors="ignore")


def _leaves(name: str, value: Any) -> Iterator[str]:
    """Lines of "name: text". JSON's escapes would run words together."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(key, item)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(name, item)
    elif value is not None:
        yield f"{name}: {value}"


def _split(text: str, most: int) -> tuple[str, str]:
    """Cuts between words where it can."""
    if len(text) <= most:
        return text, ""
    end = max(text.rfind(space, 1, most + 1) for space in " \n")
    end = end if end > 0 else most
    return text[:end], text[end:]
