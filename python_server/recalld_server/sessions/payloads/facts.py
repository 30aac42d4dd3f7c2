"""The facts of a payload, and how the providers' readers gather them."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from recalld_server.requests.json_text import without_surrogates
from recalld_server.sessions.payloads.parts import Call, Image, Part, Reasoning, Result, Text
from recalld_server.sessions.payloads.rendering import (
    json_text,
    lines,
    marker,
    render_call,
    without_base64,
)
from recalld_server.speech.recalled import without_recalled

_ROLES = {"model": "assistant", "function": "tool"}
_IDENTIFIER_CHARS = 256


@dataclass(frozen=True)
class PayloadFacts:
    """An answer belongs to the newest earlier message whose `calls` hold the same key."""

    role: str = ""
    content: str = ""
    calls: tuple[str, ...] = ()
    answers: tuple[str, ...] = ()
    # The provider accepts the item only with the item after it.
    leads_next: bool = False
    # Nothing after it needs the reasoning before it.
    ends_reply: bool = False
    parts: tuple[Part, ...] = ()
    name: str = ""
    # The content is a tool's output, whatever the role says.
    from_tool: bool = False
    # A tool's output that came beside the speaker's own words, which are then the content.
    tool_output: str = ""
    # What was not understood, in words that quote nothing of the payload.
    problem: str = ""


@dataclass
class Reading:
    """Gathers the facts of one message, part by part."""

    name: str = ""
    problem: str = ""
    leads_next: bool = False
    ends_reply: bool = False
    is_assistant: bool = False
    _parts: list[Part] = field(default_factory=list)
    # Each line of text, and whether it is a tool's output.
    _lines: list[tuple[str, bool]] = field(default_factory=list)
    _has_words: bool = False
    _has_output: bool = False
    _calls: list[list[str]] = field(default_factory=list)
    _called: set[str] = field(default_factory=set)
    _answers: list[str] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not self._parts

    def has_call(self, call_id: str) -> bool:
        return id_key(call_id) in self._called

    def say(self, text: str) -> None:
        """The speaker's own words."""
        self._has_words = self._has_words or bool(without_recalled(text).strip())
        self.attach(Text(text))

    def attach(self, part: Text | Image, label: str = "") -> None:
        """An image, or the text that stands for other media."""
        if isinstance(part, Image):
            self._add(_storable_part(part), marker("image", label))
        elif part.text:
            self._add(_storable_part(part), part.text)

    def think(self, text: str) -> None:
        """Reasoning is not what the speaker said, so it is never in the content."""
        self._parts.append(Reasoning(without_surrogates(text)))

    def call(self, call_id: str, name: str, arguments: object, keys: Iterable[str] = ()) -> None:
        """A call that the agent runs. Its result names it by its id, or by one of the `keys`."""
        if not isinstance(arguments, str):
            given = "{}" if arguments is None else json_text(arguments)
        else:
            given = arguments
        part = Call(*map(without_surrogates, (call_id, name, given)))
        self._add(part, render_call(name, arguments))
        self.expect(id_key(call_id), *keys)

    def result(
        self, call_id: str, name: str, content: Sequence[Text | Image], *, is_error: bool = False
    ) -> None:
        """The output of a tool that the agent ran."""
        own = tuple(_storable_part(part) for part in content if part != Text(""))
        part = Result(without_surrogates(call_id), without_surrogates(name), own, is_error)
        self._add(part, text_of_parts(own), output=True)
        self._has_output = True
        self.answer(id_key(call_id) or name_key(name))

    def hosted_call(self, name: str, arguments: object, *keys: str) -> None:
        """A call that no other provider could replay, such as one of the provider's own tools."""
        self.attach(Text(render_call(name, arguments)))
        self.expect(*keys)

    def hosted_result(self, key: str, text: str) -> None:
        if text:
            self._add(Text(without_surrogates(text), from_tool=True), text, output=True)
            self._has_output = True
        self.answer(key)

    def verdict(self, key: str, text: str) -> None:
        """The answer to a request for approval. It is found, but is no message for a model."""
        self._add(Reasoning(""), text, output=True)
        self._has_output = True
        self.answer(key)

    def expect(self, *keys: str) -> None:
        """An answer to any one of the keys closes the call."""
        self._calls.append([key for key in keys if key])
        self._called.update(self._calls[-1])

    def answer(self, key: str) -> None:
        if key:
            self._answers.append(key)

    def facts(self, role: str) -> PayloadFacts:
        apart = self._has_output and self._has_words and role not in ("tool", "function")
        from_tool = self._has_output and not apart
        # A call and its result in one message tie it to no other.
        called, answered = self._called, set(self._answers)
        open_calls = (key for keys in self._calls if answered.isdisjoint(keys) for key in keys)
        return PayloadFacts(
            role=storable_role(role),
            content=_joined(text for text, output in self._lines if not (apart and output)),
            calls=tuple(dict.fromkeys(open_calls)),
            answers=tuple(dict.fromkeys(key for key in self._answers if key not in called)),
            leads_next=self.leads_next,
            ends_reply=self.ends_reply,
            parts=tuple(self._parts),
            name="" if from_tool else _storable(self.name),
            from_tool=from_tool,
            tool_output=_joined(text for text, output in self._lines if apart and output),
            problem=self.problem,
        )

    def _add(self, part: Part, text: str, *, output: bool = False) -> None:
        self._parts.append(part)
        self._lines.append((text, output))


def text_of_parts(parts: Iterable[Text | Image]) -> str:
    return lines(*(part.text if isinstance(part, Text) else marker("image") for part in parts))


def _joined(texts: Iterable[str]) -> str:
    return without_surrogates(without_base64(lines(*texts)))


def _storable_part(part: Text | Image) -> Text | Image:
    if isinstance(part, Text):
        return Text(without_surrogates(part.text), part.from_tool)
    return Image(*map(without_surrogates, (part.media_type, part.data, part.url)))


def storable_role(role: str) -> str:
    return _storable(_ROLES.get(role, role))


def id_key(call_id: object) -> str:
    return _key("id:", call_id)


def name_key(name: object) -> str:
    return _key("name:", name)


def _key(prefix: str, value: object) -> str:
    if not (isinstance(value, str) and value):
        return ""
    key = prefix + value
    if key == _storable(key):
        return key
    # Cutting or replacing characters could make two keys one.
    return "hash:" + hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()


def _storable(identifier: str) -> str:
    return without_surrogates(identifier[:_IDENTIFIER_CHARS]).replace("\0", "\ufffd")
