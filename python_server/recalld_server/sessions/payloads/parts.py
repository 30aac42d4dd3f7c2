"""The parts of a message, in a form that belongs to no provider."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Text:
    text: str
    # The output of a tool that the provider ran: not the words of the message's speaker.
    from_tool: bool = False


@dataclass(frozen=True, slots=True)
class Image:
    """It has either base64 `data` with a `media_type`, or a `url`."""

    media_type: str = ""
    data: str = ""
    url: str = ""


@dataclass(frozen=True, slots=True)
class Reasoning:
    """The model's thoughts. The text is empty where the provider encrypts them."""

    text: str = ""


@dataclass(frozen=True, slots=True)
class Call:
    """A call of a tool that the agent runs. The id is empty where calls are matched by name."""

    id: str
    name: str
    # JSON text, or the free text that a custom tool takes.
    arguments: str


@dataclass(frozen=True, slots=True)
class Result:
    """A tool's output. `call_id` is empty where it names its call by `name`, or not at all."""

    call_id: str
    name: str
    content: tuple[Text | Image, ...]
    is_error: bool = False


Part = Text | Image | Reasoning | Call | Result
