"""What a prompt's messages cost, and which images and files a prompt can hold."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from recalld.v1 import context_pb2 as api
from recalld_server.context.reads import MAX_REPLY_BYTES
from recalld_server.messages.model import (
    Call,
    File,
    Image,
    Media,
    Message,
    Part,
    Result,
    is_sealed,
    once_per_message,
)
from recalld_server.providers import prompt_costs
from recalld_server.providers.tokens import TokenCounter
from recalld_server.sessions.rendering import Meter
from recalld_server.settings import MIB

# What a provider adds around each message, and around each call and result.
FRAME_TOKENS = 5
_ENCRYPTED_CHARS_PER_TOKEN = 4
_SHORTEST_ENCRYPTED = 64
_COSTS: dict[int, prompt_costs.Costs] = {
    api.CONTEXT_FORMAT_OPENAI_CHAT: prompt_costs.OPENAI,
    api.CONTEXT_FORMAT_OPENAI_RESPONSES: prompt_costs.OPENAI,
    api.CONTEXT_FORMAT_ANTHROPIC: prompt_costs.ANTHROPIC,
    api.CONTEXT_FORMAT_GEMINI: prompt_costs.GEMINI,
}
# The reply holds text three times: as a prompt, as Markdown and as entries.
_COPIES = 3
_BYTES_PER_TOKEN, _REPLY_BYTES_PER_TOKEN = 4, 32
_LEAST_BUDGET_FOR_BYTES = 16_000
_LARGE_TEXT_BYTES, _LARGE_MEDIA_BYTES = 12 * MIB, 18 * MIB


class Pricer:
    def __init__(self, request: api.AssembleContextRequest, tokenizer: TokenCounter | None) -> None:
        costs = _COSTS.get(request.format, prompt_costs.ANY_PROVIDER)
        self._costs = replace(costs, text=tokenizer) if tokenizer else costs
        is_large = request.include_large_payloads
        text_bytes = min(
            _REPLY_BYTES_PER_TOKEN * max(request.max_tokens, _LEAST_BUDGET_FOR_BYTES),
            _LARGE_TEXT_BYTES if is_large else MAX_REPLY_BYTES * 3 // 4,
        )
        self.media_bytes = _LARGE_MEDIA_BYTES if is_large else MAX_REPLY_BYTES - text_bytes
        # Parts come with the payloads that they were read from.
        copies = _COPIES + (request.format == api.CONTEXT_FORMAT_PARTS)
        # The most of the budget that a reply could hold. Beyond it, bytes would set the count.
        self.most_tokens = min(request.max_tokens, text_bytes // (copies * _BYTES_PER_TOKEN))
        per_byte = self.most_tokens / text_bytes
        self.meter = Meter(
            cache(self._costs.text),
            per_byte * copies,
            per_byte,
            budget=self.most_tokens,
            as_json=True,
        )
        self.text = cache(self.meter.text)
        self._media = cache(self._costs.media)

    def message(self, message: Message) -> int:
        """A message that outlives its call is used again only with the same format and budget."""
        if not message.price:
            parts = sum(map(self.part, message.parts))
            object.__setattr__(message, "price", FRAME_TOKENS + self._data(message.name) + parts)
        return message.price

    def part(self, part: Part) -> int:
        if isinstance(part, Media):
            return self.media(part) or 0
        native = part.native
        extra = self._data([native.signature, native.data]) if native else 0
        if isinstance(part, Call):
            own = self.text(part.id) + self.text(part.name) + self.text(part.arguments)
        elif isinstance(part, Result):
            own = self.text(part.call_id) + self.text(part.name) + sum(map(self.part, part.parts))
        else:
            own = self.text(part.text)
        frame = FRAME_TOKENS if isinstance(part, Call | Result) else 0
        if not is_sealed(part):
            return frame + own + extra
        # Its data is the whole block, in which a generated image looks like encrypted text.
        return frame + (own if any(media_in([part])) else max(own, extra))

    def media(self, media: Media) -> int | None:
        """None if the provider refuses it, or if the reply can't hold it."""
        if len(media.data) > self.media_bytes:
            return None
        return self._media(media.media_type, media.data, media.url)

    def holds(self, media: Sequence[Media]) -> bool:
        """Whether one prompt may have all of these."""
        is_small = sum(len(own.data) for own in media) <= self.media_bytes
        return is_small and self._costs.media_fit([(own.media_type, own.data) for own in media])

    def _data(self, value: Any) -> int:
        if isinstance(value, dict | list):
            return sum(map(self._data, value.values() if isinstance(value, dict) else value))
        if not isinstance(value, str):
            return int(value is not None)
        if len(value) >= _SHORTEST_ENCRYPTED and value.isascii() and " " not in value:
            return max(len(value) // _ENCRYPTED_CHARS_PER_TOKEN, self.meter.bytes_of(value))
        return self.text(value) if value else 0


@once_per_message
def media_of(message: Message) -> list[Image | File]:
    return list(media_in(message.parts))


def media_in(parts: Iterable[Part]) -> Iterator[Image | File]:
    for part in parts:
        if isinstance(part, Result):
            yield from media_in(part.parts)
        elif isinstance(part, Image | File):
            yield part
