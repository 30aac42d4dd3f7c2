"""One message of a prompt: what it costs, and how it is made smaller."""

import base64
import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import imagesize

from recalld.v1.common_pb2 import Entry
from recalld_server.context.excerpts import Excerpter
from recalld_server.context.prompts.formats.base import Json, dumps, parse_object
from recalld_server.context.rendering import Meter

# What a provider adds around each message.
FRAME_TOKENS = 5
_PIXELS_PER_TOKEN = 750
_LEAST_IMAGE_TOKENS, _MOST_IMAGE_TOKENS = 258, 1600
# Enough base64 to reach an image's size past a camera's metadata.
_IMAGE_HEADER_CHARS = 128 * 1024
_FILE_CHARS_PER_TOKEN = 32
_ENCRYPTED_CHARS_PER_TOKEN = 4

_TEXT_KEYS = frozenset({"text", "content", "output", "refusal", "stdout", "stderr"})
_DATA_KEYS = frozenset({"input", "args", "arguments", "response"})
# The Vercel AI SDK has a tool's output in the `value` of these types.
_OUTPUT_TYPES = ("text", "json", "error-text", "error-json")
_ENCRYPTED_KEYS = frozenset({"signature", "thoughtSignature", "encrypted_content", "data"})
_ENCRYPTED_KEYS |= {"reasoningEncryptedContent", "redactedData", "encryptedContent"}
_IMAGE_TYPES: tuple[str, ...] = ("image", "image_url", "input_image", "computer_screenshot")
_IMAGE_TYPES += ("image-data", "image-url", "image-file-id")
_FILE_TYPES: tuple[str, ...] = ("file", "input_file", "input_audio", "document")
_FILE_TYPES += ("media", "file-data", "file-url", "file-id", "reasoning-file")
# Providers check that these come back unchanged.
_SEALED_TYPES = ("thinking", "redacted_thinking", "reasoning", "server_tool_use", "compaction")


@dataclass(slots=True)
class Slot:
    """A value that can be cut: a text, or a tool's arguments or structured output."""

    holder: Json
    key: str
    cost: int

    def cut(self, tokens: int, shorten: Callable[[str, int, Callable[[str], str]], str]) -> None:
        """`shorten` takes the text, the tokens, and how the text will be written."""
        value = self.holder[self.key]
        is_text = isinstance(value, str)
        data = parse_object(value) if is_text and self.key == "arguments" else value
        if not isinstance(data, dict):
            self.holder[self.key] = shorten(value if is_text else dumps(value), tokens, str) or "…"
            return
        # It must stay an object. Its longest text is cut if that is enough, or else all of it.
        lengths = {key: len(own) for key, own in data.items() if isinstance(own, str)}
        key = max(lengths, key=lengths.__getitem__, default="")
        if not (lengths and len(dumps(data | {key: ""})) <= tokens):
            key, data = "truncated", {"truncated": dumps(data)}
        others = data
        data = data | {key: shorten(data[key], tokens, lambda text: dumps(others | {key: text}))}
        self.holder[self.key] = dumps(data) if is_text else data


@dataclass(slots=True)
class Media:
    """An image or a file in a list of parts."""

    parts: list[Json]
    part: Json
    is_image: bool
    cost: int
    size: int


@dataclass(slots=True)
class Piece:
    # "system", "user", "assistant" or "tool".
    role: str
    message: Json
    meter: Meter
    # What it was made from. None for a message that only makes the prompt valid.
    entry: Entry | None = None
    is_native: bool = False
    slots: list[Slot] = field(init=False)
    media: list[Media] = field(init=False)
    fixed_cost: int = field(init=False)
    # The size of the images and files that no mark can replace, such as a generated image.
    fixed_bytes: int = field(init=False)
    # If the reply can't hold those, the piece costs more than any budget.
    is_too_large: bool = False

    def __post_init__(self) -> None:
        self.measure()

    @property
    def cost(self) -> int:
        return self.fixed_cost + sum(slot.cost for slot in self.slots)

    def measure(self) -> None:
        """Call it after any change to the message."""
        self.slots, self.media, self.fixed_bytes = [], [], 0
        self.fixed_cost = FRAME_TOKENS + self._measure(self.message, can_cut=True)
        if self.is_too_large:
            self.fixed_cost += self.meter.budget
        if self.entry:
            self.fixed_cost += self.meter.per_part(self.entry)

    def cut(self, allowance: int, excerpter: Excerpter) -> None:
        """Cuts each slot that costs more than `allowance`."""

        def shorten(text: str, tokens: int, written: Callable[[str], str]) -> str:
            return excerpter.cut(
                text, tokens, lambda t: self.meter.text(written(t)), from_tool=self.role == "tool"
            )

        if not (oversized := [slot for slot in self.slots if slot.cost > allowance]):
            return
        for slot in oversized:
            slot.cut(allowance, shorten)
        self.measure()
        if entry := self.entry:
            texts = self.meter.cut_texts(entry, self.cost, self.meter.excerpts(excerpter))
            entry.content, entry.tool_output = texts
            entry.token_count, entry.truncated = sum(map(self.meter.count, texts)), True

    def omit(self, omitted: Sequence[Media]) -> None:
        marks = {id(media.part): self._marks_for(media) for media in omitted}
        for parts in {id(media.parts): media.parts for media in omitted}.values():
            parts[:] = [new for part in parts for new in marks.get(id(part), [part])]
        self.measure()
        if self.entry:
            self.entry.truncated = True

    def _marks_for(self, media: Media) -> list[Json]:
        text = "[image omitted]" if media.is_image else "[file omitted]"
        if (kind := media.part.get("type")) is None:
            # The attachments of a Gemini function response can't be text.
            return [] if self.role == "tool" else [{"text": text}]
        is_input = kind in ("input_image", "input_file")
        return [{"type": "input_text" if is_input else "text", "text": text}]

    def _measure(self, value: Any, *, can_cut: bool, within: list[Json] | None = None) -> int:
        """The cost of all in the value but its slots."""
        if isinstance(value, list):
            return sum(self._measure(item, can_cut=can_cut, within=value) for item in value)
        if not isinstance(value, dict):
            return self.meter.text(value) if isinstance(value, str) else int(value is not None)
        kind = str(value.get("type"))
        if (is_image := _is_image(kind, value)) or _is_file(kind, value):
            data = _longest_text(value)
            cost = _image_tokens(data) if is_image else _file_tokens(data)
            if within is not None and can_cut:
                self.media.append(Media(within, value, is_image, cost, len(data)))
            else:
                self.fixed_bytes += len(data)
            return cost
        is_sealed = kind in _SEALED_TYPES or kind.endswith("_tool_result") or value.get("thought")
        # These are the Vercel AI SDK's parts for a provider's own tools.
        is_sealed = is_sealed or value.get("providerExecuted")
        is_sealed = is_sealed or (kind == "tool-result" and self.role == "assistant")
        return sum(
            self._measure_field(value, key, can_cut=can_cut and not is_sealed) for key in value
        )

    def _measure_field(self, holder: Json, key: str, *, can_cut: bool) -> int:
        value = holder[key]
        is_text = isinstance(value, str)
        is_document_text = key == "data" and holder.get("type") == "text"
        if key == "providerOptions":
            return self._measure(value, can_cut=False)
        is_data = key in _DATA_KEYS or (key == "value" and holder.get("type") in _OUTPUT_TYPES)
        if is_data or (is_text and (key in _TEXT_KEYS or is_document_text)):
            cost = self.meter.text(value if is_text else dumps(value))
            if can_cut:
                self.slots.append(Slot(holder, key, cost))
            return 0 if can_cut else cost
        if is_text and key in _ENCRYPTED_KEYS:
            tokens = max(len(value) // _ENCRYPTED_CHARS_PER_TOKEN, self.meter.text(value[:64]))
            return max(tokens, self.meter.bytes_of(value))
        if is_text and key == "result" and holder.get("type") == "image_generation_call":
            self.fixed_bytes += len(value)
            return _image_tokens(value)
        return self._measure(value, can_cut=can_cut)


def _gemini_media_type(part: Json) -> str | None:
    media = part.get("inlineData") or part.get("fileData")
    return str(media.get("mimeType")) if isinstance(media, dict) else None


def _is_image(kind: str, part: Json) -> bool:
    if kind in _FILE_TYPES and str(part.get("mediaType")).startswith("image"):
        return True
    return kind in _IMAGE_TYPES or (_gemini_media_type(part) or "").startswith("image/")


def _is_file(kind: str, part: Json) -> bool:
    match part:
        case {"source": {"type": "text" | "content"}}:
            return False
    return kind in _FILE_TYPES or _gemini_media_type(part) is not None


def _longest_text(value: Any) -> str:
    """A part's base64 or URL, wherever its provider puts that."""
    if isinstance(value, dict):
        return max(map(_longest_text, value.values()), key=len, default="")
    return value if isinstance(value, str) else ""


def _image_tokens(data: str) -> int:
    width = height = 0
    with suppress(ValueError):
        header = data[data.find(",", 0, 100) + 1 :][:_IMAGE_HEADER_CHARS]
        width, height = imagesize.get(io.BytesIO(base64.urlsafe_b64decode(header)))
    if width <= 0 or height <= 0:
        return _MOST_IMAGE_TOKENS
    return min(max(width * height // _PIXELS_PER_TOKEN, _LEAST_IMAGE_TOKENS), _MOST_IMAGE_TOKENS)


def _file_tokens(data: str) -> int:
    return max(len(data) // _FILE_CHARS_PER_TOKEN, _MOST_IMAGE_TOKENS)
