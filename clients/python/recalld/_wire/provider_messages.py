"""The objects of providers' SDKs and agent frameworks, as JSON text that keeps every field."""

import base64
import dataclasses
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from importlib import import_module
from pathlib import PurePath
from typing import Any
from uuid import UUID

from recalld._wire.json_values import payload_text
from recalld._wire.values import invalid


def is_object(value: Any) -> bool:
    """Whether this is one message, rather than several or something else."""
    if isinstance(value, type):
        return False
    return (
        isinstance(value, Mapping)
        or hasattr(value, "model_dump")
        or dataclasses.is_dataclass(value)
    )


def message_text(payload: Any, payload_json: str = "") -> str:
    return payload_text(payload, payload_json, _convert)


def _convert(value: Any) -> Any:
    if isinstance(value, (bytes, bytearray, memoryview)):
        return base64.b64encode(value).decode()
    if isinstance(value, (date, time)):
        return value.isoformat()
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, (UUID, Decimal, PurePath)):
        return str(value)
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=repr)
    if not is_object(value):
        raise invalid("payload", "must hold only JSON values", value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_dump"):
        return _from_model(value)
    if type(value).__module__ == "pydantic_ai.messages" and hasattr(value, "parts"):
        # Its own adapter writes what it can read back: some fields have other names in JSON.
        adapter = import_module("pydantic_ai.messages").ModelMessagesTypeAdapter
        return adapter.dump_python([value], mode="json")[0]
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def _from_model(model: Any) -> Any:
    """Every field that was set or has a value.

    A default such as LangChain's `type` is needed to read the message. An unset None is left out,
    because a provider may refuse it when the message is sent back.
    """

    def dump(mode: str) -> Any:
        options = {"mode": mode, "by_alias": True, "warnings": False}
        return _union(
            model.model_dump(exclude_none=True, **options),
            model.model_dump(exclude_unset=True, **options),
        )

    try:
        return dump("json")
    except ValueError:
        # Unless a model says otherwise, pydantic writes bytes as UTF-8, which fails for an image.
        return dump("python")


def _union(first: Any, second: Any) -> Any:
    """Merges two dumps of one model that each leave out some fields."""
    if isinstance(first, dict) and isinstance(second, dict):
        shared = {key: _union(first[key], second[key]) for key in first if key in second}
        return first | second | shared
    if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        return list(map(_union, first, second))
    return first
