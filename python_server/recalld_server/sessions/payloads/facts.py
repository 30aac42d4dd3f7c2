"""The facts of a payload, and how the providers' readers gather them."""

import hashlib
from dataclasses import dataclass, field

from recalld_server.requests.json_text import without_surrogates
from recalld_server.sessions.payloads.rendering import render_call, without_base64

_ROLES = {"model": "assistant", "function": "tool"}
_IDENTIFIER_CHARS = 256


@dataclass(frozen=True)
class PayloadFacts:
    """An answer belongs to the newest earlier message whose `calls` hold the same key.

    `leads_next` marks an item that the provider accepts only with the item after it.
    """

    role: str = ""
    content: str = ""
    calls: tuple[str, ...] = ()
    answers: tuple[str, ...] = ()
    leads_next: bool = False


@dataclass
class Reading:
    """Gathers the facts of one message, part by part."""

    _lines: list[str] = field(default_factory=list)
    _thoughts: list[str] = field(default_factory=list)
    _calls: list[list[str]] = field(default_factory=list)
    _answers: list[str] = field(default_factory=list)

    def say(self, text: str) -> None:
        if text:
            self._lines.append(text)

    def think(self, text: str) -> None:
        """Reasoning is not what the speaker said, so it is the content only when alone."""
        self._thoughts.append(text)

    def call(self, name: str, arguments: object, *keys: str) -> None:
        self.say(render_call(name, arguments))
        self._calls.append([key for key in keys if key])

    def answer(self, key: str, text: str = "") -> None:
        self.say(text)
        if key:
            self._answers.append(key)

    def facts(self, role: str, *, leads_next: bool = False) -> PayloadFacts:
        content = "\n".join(self._lines)
        if self._thoughts and not content:
            content = "\n".join(filter(None, self._thoughts)) or "[reasoning]"
        # A call and its result in one message tie it to no other.
        called, answered = {key for keys in self._calls for key in keys}, set(self._answers)
        open_calls = (key for keys in self._calls if answered.isdisjoint(keys) for key in keys)
        return PayloadFacts(
            role=_storable(_ROLES.get(role, role)),
            content=without_surrogates(without_base64(content)),
            calls=tuple(dict.fromkeys(open_calls)),
            answers=tuple(dict.fromkeys(key for key in self._answers if key not in called)),
            leads_next=leads_next,
        )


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
