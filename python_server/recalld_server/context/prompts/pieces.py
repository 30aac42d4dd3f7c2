"""One message of a prompt's history, and how it is made smaller."""

import sys
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from recalld.v1 import context_pb2 as api
from recalld.v1.common_pb2 import Entry
from recalld_server.context.prompts.plan import Cut
from recalld_server.context.prompts.pricing import Pricer, media_in
from recalld_server.messages.edits import without_reasoning
from recalld_server.messages.json_values import dumps, parse_object
from recalld_server.messages.model import (
    Call,
    Image,
    Json,
    Media,
    Message,
    Part,
    Result,
    Text,
    is_sealed,
)
from recalld_server.text.excerpts import Excerpter, Spans, excerpt_at, spans_of

# Below these sizes, an excerpt says too little to be worth an image, or to be a message at all.
USEFUL_TOKENS, _LEAST_TOKENS = 48, 12
_MARK_TOKENS = 8
# Arguments keep their shape if all but their longest text is shorter than this.
_OTHER_ARGUMENTS_CHARS = 200


class Slot(NamedTuple):
    """A part that can be cut, or that can only be left out."""

    place: int
    part: Part
    # None if it can only be left out.
    text: str | None
    # Gives the part with another text.
    with_text: Callable[[str], Part] = Text


@dataclass(eq=False)
class Piece:
    # Names it in a plan: see `steps.key_of`.
    key: int
    whole: Message
    pricer: Pricer
    # None for what the session doesn't hold.
    entry: Entry | None = None
    kind: int = api.PROMPT_MESSAGE_KIND_HISTORY
    # Whether `whole` is all of the stored message, with nothing changed.
    is_verbatim: bool = False
    keeps_reasoning: bool = False
    cut: Cut = field(default_factory=dict)
    # The keys of earlier results of the same call, whose outputs it holds too.
    earlier_keys: tuple[int, ...] = ()
    _allowance: int = sys.maxsize

    @property
    def keys(self) -> tuple[int, ...]:
        return (*self.earlier_keys, self.key) if self.entry else ()

    @property
    def bare(self) -> Message:
        return without_reasoning(self.whole) if self.whole.role == "assistant" else self.whole

    @cached_property
    def slots(self) -> list[Slot]:
        parts = (own for part in self.bare.parts for own in _inner_parts(part))
        return [_slot(place, part, self.whole.role == "tool") for place, part in enumerate(parts)]

    @property
    def message(self) -> Message:
        if not self.cut:
            return self.whole if self.keeps_reasoning else self.bare
        slots, parts = iter(self.slots), list[Part]()
        for part in self.bare.parts:
            inner = [own for _ in _inner_parts(part) for own in _shown(next(slots), self.cut)]
            is_output = isinstance(part, Result) and not part.hosted
            parts += [replace(part, parts=tuple(inner))] if is_output else inner  # type: ignore[arg-type]
        if any(is_sealed(self.slots[place].part) for place in self.cut):
            return without_citations(replace(self.bare, parts=tuple(parts)))
        return replace(self.bare, parts=tuple(parts))

    @property
    def cost(self) -> int:
        ids = self.pricer.meter.per_part(self.entry) if self.entry else 0
        return self.pricer.message(self.message) + ids

    @property
    def media(self) -> list[Slot]:
        # Slots are kept once they are made, and most pieces never need them.
        slots = self.uncuttable if any(media_in(self.whole.parts)) else []
        return [slot for slot in slots if any(media_in([slot.part]))]

    @property
    def uncuttable(self) -> list[Slot]:
        return [slot for slot in self.slots if slot.text is None and slot.place not in self.cut]

    def copy(self) -> "Piece":
        own = copy(self)
        own.cut = dict(self.cut)
        return own

    def saving_at(self, allowance: int) -> int:
        """What cutting each text to `allowance` would save."""
        costs = (min(cost, self._allowance) for cost in self._text_costs.values())
        return sum(max(cost - allowance, 0) for cost in costs)

    def cost_at(self, allowance: int) -> int:
        """What it would cost after `limit`."""
        omitted = (self.pricer.part(slot.part) - _MARK_TOKENS for slot in self._above(allowance))
        return self.cost - self.saving_at(allowance) - sum(omitted)

    def limit(self, allowance: int, excerpter: Excerpter) -> None:
        """Cuts or leaves out each part that costs more."""
        self.cut |= {slot.place: () for slot in self._above(allowance)}
        self.cut_texts(allowance, excerpter)

    def cut_texts(self, allowance: int, excerpter: Excerpter) -> None:
        self._allowance = min(self._allowance, allowance)
        for slot in self.slots:
            if self._text_costs.get(slot.place, 0) > self._allowance:
                self.cut[slot.place] = self._excerpt(slot, excerpter)

    def _above(self, allowance: int) -> list[Slot]:
        return [slot for slot in self.uncuttable if self.pricer.part(slot.part) > allowance]

    @cached_property
    def _text_costs(self) -> dict[int, int]:
        """As stored, which may be with more escapes and spaces than a cut part has."""
        price = self.pricer.part
        texts = (slot for slot in self.slots if slot.text)
        return {slot.place: price(slot.part) - price(slot.with_text("")) for slot in texts}

    def _price(self, slot: Slot, text: str) -> int:
        """As a part, since a text inside an object gains escapes."""
        return self.pricer.part(slot.with_text(text)) - self.pricer.part(slot.with_text(""))

    def _excerpt(self, slot: Slot, excerpter: Excerpter) -> Spans:
        assert slot.text
        excerpt = excerpter.cut(
            slot.text,
            self._allowance,
            lambda text: self._price(slot, text),
            from_tool=self.whole.role == "tool",
        )
        return spans_of(excerpt, slot.text)


def shrink(pieces: Sequence[Piece], room: int, excerpter: Excerpter) -> bool:
    """Cuts the longest texts. False, with no change, if the pieces don't fit at their smallest.

    If too little text would be left, reasoning goes first, and then the oldest images and files.
    """
    if sum(piece.cost for piece in pieces) <= room:
        return True
    trial = [piece.copy() for piece in pieces]
    excess = sum(piece.cost - piece.saving_at(USEFUL_TOKENS) for piece in trial) - room
    for piece in trial:
        if excess > 0:
            before, piece.keeps_reasoning = piece.cost, False
            excess -= before - piece.cost
    savings = [
        (piece, slot.place, max(piece.pricer.part(slot.part) - _MARK_TOKENS, 0))
        for piece in trial
        for slot in piece.uncuttable
    ]
    left = sum(saving for _, _, saving in savings) - excess
    for piece, place, saving in reversed(savings):
        if saving > max(left, 0):
            piece.cut[place] = ()
        else:
            left -= saving
    cost = sum(piece.cost for piece in trial)
    allowances = range(_LEAST_TOKENS, room + 1)
    fitting = bisect_right(
        allowances, room, key=lambda size: cost - sum(piece.saving_at(size) for piece in trial)
    )
    for piece, tried in zip(pieces, trial, strict=True) if fitting else ():
        piece.cut, piece.keeps_reasoning = tried.cut, tried.keeps_reasoning
        piece.cut_texts(allowances[fitting - 1], excerpter)
    return fitting > 0


def omitted(media: Media) -> Text:
    return Text("[image omitted]" if isinstance(media, Image) else "[file omitted]")


def without_citations(message: Message) -> Message:
    """For a message that has lost a hosted tool's result, which its citations point into."""
    parts = (Text(part.text) if isinstance(part, Text) else part for part in message.parts)
    return replace(message, parts=tuple(parts), paused=False)


def _inner_parts(part: Part) -> Sequence[Part]:
    return part.parts if isinstance(part, Result) and not part.hosted else [part]


def _slot(place: int, part: Part, is_output: bool) -> Slot:
    if isinstance(part, Text):
        # Gemini wraps a tool's output in an object, whose escapes would hide the output's lines.
        fields = parse_object(part.text) if is_output and part.text.startswith("{") else None
        if fields and (name := _main_field(fields)) is not None:
            return Slot(place, part, fields[name], lambda text: Text(dumps(fields | {name: text})))
        return Slot(place, part, part.text)
    if not isinstance(part, Call) or part.hosted:
        return Slot(place, part, None)
    if (arguments := parse_object(part.arguments)) is None:
        return Slot(place, part, part.arguments, lambda text: replace(part, arguments=text))
    # They must stay an object.
    if (name := _main_field(arguments)) is None:
        name, arguments = "truncated", {"truncated": part.arguments}
    return Slot(
        place,
        part,
        arguments[name],
        lambda text: replace(part, arguments=dumps(arguments | {name: text})),
    )


def _main_field(fields: Json) -> str | None:
    """The name of the longest text, if the rest of the object is short."""
    lengths = {name: len(value) for name, value in fields.items() if isinstance(value, str)}
    name = max(lengths, key=lengths.__getitem__, default="")
    return name if lengths and len(dumps(fields | {name: ""})) <= _OTHER_ARGUMENTS_CHARS else None


def _shown(slot: Slot, cut: Cut) -> Iterator[Part]:
    if slot.place not in cut:
        yield slot.part
    elif slot.text is not None:
        yield slot.with_text(excerpt_at(cut[slot.place], slot.text).strip() or "…")
    elif isinstance(slot.part, Media):
        yield omitted(slot.part)
