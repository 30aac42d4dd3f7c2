"""What every prompt format offers, and the conversions that several share."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from recalld_server.requests.json_text import without_surrogates
from recalld_server.sessions.payloads.parts import Call, Image, Result, Text

Json = dict[str, Any]
Content = Sequence[Text | Image]

IMAGE_MARK = "[image]"

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_MAX_NAME_CHARS = 64
_MAX_DEPTH = 64


@dataclass(slots=True)
class Native:
    """A payload that is in the asked format already, with a message for each tool result."""

    role: str
    messages: list[Json] = field(default_factory=list)
    results: list[Json] = field(default_factory=list)


class Format(ABC):
    """Roles are "system", "user" and "assistant" here, whatever the provider calls them."""

    # The provider takes system text only at the start, and a prompt must open and close with a
    # user's message.
    strict_roles = False
    results_hold_images = True
    # Whether the provider can match a result to its call by the tool's name.
    matches_by_name = False

    @abstractmethod
    def native(self, payload: Json) -> Native | None:
        """None unless the provider would accept it. It may change `payload`."""

    @abstractmethod
    def message(self, role: str, content: Content, calls: Sequence[Call] = ()) -> list[Json]: ...

    @abstractmethod
    def result(self, call: Call, result: Result) -> Json: ...

    @abstractmethod
    def put_first(self, message: Json, text: str) -> None:
        """Puts text before the content of a user's message."""

    @abstractmethod
    def prompt(self, system: str, messages: list[Json]) -> Json: ...

    def takes_plain_result(self, message: Json) -> bool:
        """Whether `result` can answer the calls of this native message."""
        return True

    def needs_next(self, message: Json) -> bool:
        """Whether this native message is accepted only before another native one of the model."""
        return False

    def mark_converted(self, message: Json) -> None:  # noqa: B027
        """Called for each converted message that makes calls in the newest turn."""


def tool_name(name: str) -> str:
    return _NOT_IN_A_NAME.sub("_", name)[:_MAX_NAME_CHARS] or "tool"


def dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def parse_object(text: str) -> Json | None:
    """None unless the text is an object that can be written out again and read by any parser."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict) and _depth_is_within(value, _MAX_DEPTH):
            written = dumps(value)
            cleaned = without_surrogates(written)
            return value if cleaned == written else parse_object(cleaned)
    return None


def _depth_is_within(value: Any, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    inner = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(_depth_is_within(own, depth - 1) for own in inner)


def arguments_of(call: Call) -> Json:
    """Providers take only an object, so other input goes under one key."""
    parsed = parse_object(call.arguments.strip() or "{}")
    return {"input": call.arguments} if parsed is None else parsed


def arguments_text(call: Call) -> str:
    is_object = parse_object(call.arguments) is not None
    return call.arguments if is_object else dumps(arguments_of(call))


def is_portable(image: Image) -> bool:
    """Whether a provider other than the one that it was sent to can read it."""
    if image.data:
        return image.media_type in _IMAGE_TYPES
    is_upload = "generativelanguage.googleapis.com" in image.url
    return image.url.startswith(("https://", "http://")) and not is_upload


def image_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}" if image.data else image.url


def has_images(content: Content) -> bool:
    return any(isinstance(part, Image) for part in content)


def plain_text(content: Content) -> str:
    return "\n".join(part.text if isinstance(part, Text) else IMAGE_MARK for part in content)


def result_text(result: Result) -> str:
    """For a format that has no flag for errors."""
    text = plain_text(result.content)
    return f"Error: {text}" if result.is_error and not text.lower().startswith("error") else text


def are_objects(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def have_fields(parts: Iterable[Json], required: dict[str, tuple[str, type]]) -> bool:
    """Whether each part is of a type in `required`, and has the field that this type needs."""
    for part in parts:
        kind = part.get("type")
        if not (isinstance(kind, str) and kind in required):
            return False
        if not isinstance(part.get(required[kind][0]), required[kind][1]):
            return False
    return True


def without_nulls(message: Json, *, allowed: Collection[str] = ()) -> Json:
    """SDKs write null for every unset field of a reply, and requests allow few of them."""
    return {key: value for key, value in message.items() if value is not None or key in allowed}
