"""A message as typed parts, in a form that belongs to no provider."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar

Json = dict[str, Any]
T = TypeVar("T")

# The name of a hosted call that asks the user to approve another call, and of its result.
APPROVAL = "(approval)"
# Set in the native data of a result whose first part is the tool's data as JSON text.
IS_JSON = "is_json"


@dataclass(frozen=True, slots=True)
class Native:
    """What only one provider reads. It travels with its part, and goes to no other provider."""

    provider: str
    # For a sealed part, the whole block. For any other, the fields that the part has no place for.
    # A sealed part has none if it was read from inside the block of the part before it.
    data: Json = field(default_factory=dict)
    # Ties the part to the model's reasoning: a signature, or the id of a Responses item.
    signature: str = ""


@dataclass(frozen=True, slots=True)
class Text:
    text: str
    native: Native | None = None


@dataclass(frozen=True, slots=True)
class Media:
    """It has standard base64 in `data`, or a `url`, or only its provider's id in `native`."""

    media_type: str = ""
    data: str = ""
    url: str = ""
    name: str = ""
    native: Native | None = None


@dataclass(frozen=True, slots=True)
class Image(Media):
    pass


@dataclass(frozen=True, slots=True)
class File(Media):
    """A document, audio or video."""


@dataclass(frozen=True, slots=True)
class Reasoning:
    """The model's thoughts. The text is empty where the provider encrypts them."""

    text: str = ""
    native: Native | None = None


@dataclass(frozen=True, slots=True)
class Opaque:
    """A block that only its provider can read. The text stands for it everywhere else."""

    text: str = ""
    native: Native | None = None


@dataclass(frozen=True, slots=True)
class Call:
    """The id is empty where calls are matched by name, and in a hosted call that awaits nothing."""

    id: str
    name: str
    # JSON text, or the free text that a custom tool takes.
    arguments: str
    # The provider runs the tool, and puts its result in the model's own message.
    hosted: bool = False
    native: Native | None = None


Content = Text | Image | File | Opaque


@dataclass(frozen=True, slots=True)
class Result:
    """A tool's output. `call_id` is empty where it names its call by `name`, or not at all."""

    call_id: str
    name: str
    parts: tuple[Content, ...]
    failed: bool = False
    hosted: bool = False
    native: Native | None = None


Part = Content | Reasoning | Call | Result


@dataclass(frozen=True, slots=True)
class Message:
    # In a prompt: "system", "user", "assistant" or "tool".
    role: str
    parts: tuple[Part, ...]
    name: str = ""
    # The provider stopped in the middle of its turn, and goes on if it gets the message back.
    paused: bool = False
    native: Native | None = None
    # Set by the first `Pricer` that sees it. In `results`, it would take 160 bytes more.
    price: int = field(default=0, init=False, repr=False, compare=False)
    # See `once_per_message`.
    results: dict[Hashable, Any] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def with_parts(self, parts: Iterable[Part]) -> "Message":
        """Itself if the parts are its own, so that what is known of it stays known."""
        if (parts := tuple(parts)) == self.parts:
            return self
        return Message(self.role, parts, self.name, self.paused, self.native)


def once_per_message(work: Callable[[Message], T]) -> Callable[[Message], T]:
    """Keeps a pure function's result with the message, which every prompt of a window shows."""
    # A dict with only strings for keys is smaller.
    name = f"{work.__module__}.{work.__qualname__}"

    @wraps(work)
    def cached(message: Message) -> T:
        result: T | None = message.results.get(name)
        if result is None:
            result = message.results[name] = work(message)
        return result

    return cached


def is_sealed(part: Part) -> bool:
    """Whether its provider checks that it comes back unchanged, so that it can't be cut."""
    if isinstance(part, Call | Result):
        return part.hosted
    return isinstance(part, Reasoning | Opaque)
