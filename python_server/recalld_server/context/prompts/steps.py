"""Turns stored messages into the steps of a prompt, with each result straight after its call."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import TypeVar

from recalld.v1 import context_pb2 as api
from recalld.v1.common_pb2 import Entry
from recalld_server.context.prompts.pieces import Piece, omitted
from recalld_server.context.prompts.pricing import Pricer
from recalld_server.messages.codecs import PromptCodec
from recalld_server.messages.edits import plain_text
from recalld_server.messages.entries import read_entry
from recalld_server.messages.model import Call, Media, Message, Part, Result, Text, once_per_message
from recalld_server.messages.speakers import text_of
from recalld_server.requests.copies import copy_without
from recalld_server.sessions.entries import Stored, without_payload
from recalld_server.sessions.rendering import one_line, render
from recalld_server.text.recalled import escape_tags

P = TypeVar("P", bound=Part)

_PLACE_BITS = 24
_NO_RESULT = (Text("[No result was recorded for this call.]"),)
_BLANK = Text("[Empty message]")


def key_of(entry_id: int, place: int = 0) -> int:
    """A message may give several pieces: each result, and each run of parts between them."""
    return entry_id << _PLACE_BITS | place


def entry_id_of(key: int) -> int:
    return key >> _PLACE_BITS


@dataclass(eq=False, slots=True)
class Step:
    """Shown whole or not at all: a message, or the model's output with the results of its calls."""

    # "tool" for an output that answers no call, which travels in a user's message.
    role: str
    said: list[Piece]
    # One for each call, in the calls' order.
    results: list[Piece] = field(default_factory=list)

    @property
    def key(self) -> int:
        return self.said[0].key

    @property
    def pieces(self) -> list[Piece]:
        return self.said + self.results

    @property
    def cost(self) -> int:
        return sum(piece.cost for piece in self.pieces)


@once_per_message
def calls_of(message: Message) -> list[Call]:
    return [part for part in message.parts if isinstance(part, Call) and not part.hosted]


def is_a_users_turn(message: Message) -> bool:
    """An answer to a hosted tool, such as an approval, only travels in a user's message."""
    return message.role == "user" and not all(isinstance(part, Result) for part in message.parts)


def pieces_of(steps: Iterable[Step]) -> list[Piece]:
    return [piece for step in steps for piece in step.pieces]


def cost_of(steps: Iterable[Step]) -> int:
    return sum(step.cost for step in steps)


def newest_question(steps: Sequence[Step]) -> Step | None:
    return next((step for step in reversed(steps) if step.role == "user"), None)


@dataclass(eq=False)
class ReadEntry:
    """A stored message as a provider takes it. Calls share it, so nothing may change it."""

    stored: Stored
    # One for each piece.
    messages: list[Message]
    # Whether the one message is all of the stored one, with nothing changed.
    is_verbatim: bool

    @cached_property
    def size(self) -> int:
        return self.stored.entry.ByteSize()

    @cached_property
    def as_text(self) -> tuple[Entry, int]:
        """The entry for a reply's `history`, and the length of its texts."""
        entry = without_payload(copy_without(self.stored.entry))
        entry.content = text_of(entry)
        return entry, len(entry.content) + len(entry.tool_output)

    @cached_property
    def markdown(self) -> str:
        return render([self.as_text[0]])


@dataclass(slots=True)
class StepReader:
    codec: PromptCodec
    pricer: Pricer
    # By id, the messages of the last steps that were made.
    read: dict[int, ReadEntry] = field(default_factory=dict)

    def plain(self, key: int, text: str, kind: int) -> Step:
        return Step("user", [Piece(key, Message("user", (Text(text),)), self.pricer, kind=kind)])

    def steps(self, stored: Iterable[Stored]) -> list[Step]:
        self.read = {own.entry.id: self.read.get(own.entry.id) or self._read(own) for own in stored}
        pieces = (
            Piece(
                key_of(at, place), own, self.pricer, read.stored.entry, is_verbatim=read.is_verbatim
            )
            for at, read in self.read.items()
            for place, own in enumerate(read.messages)
        )
        steps: list[Step] = []
        waiting, is_open = _OpenCalls(), False
        for piece in pieces:
            role = piece.whole.role
            calls = [] if role == "tool" else calls_of(piece.whole)
            if role == "tool":
                is_open = False
                if waiting.answer(piece, steps[-1] if steps else None):
                    continue
                piece.whole = _as_users_message(piece.whole)
            elif role == "user" and not is_a_users_turn(piece.whole):
                role = "tool"
            # Text after calls is the model's next step, so their results go before it.
            only_calls = calls and not any(isinstance(part, Text) for part in piece.whole.parts)
            if is_open and role == "assistant" and (only_calls or not steps[-1].results):
                steps[-1].said.append(piece)
            else:
                steps.append(Step(role, [piece]))
            step, is_open = steps[-1], role == "assistant"
            unanswered = _missing_results(piece.whole) if calls else []
            for call, missing in zip(calls, unanswered, strict=True):
                filler = Piece(step.key, missing, self.pricer, kind=api.PROMPT_MESSAGE_KIND_FILLER)
                waiting.add(call, step)
                step.results.append(filler)
        return steps

    def _read(self, row: Stored) -> ReadEntry:
        stored = read_entry(entry := row.entry)
        message = self.codec.adapt(stored)
        parts, pieces = (self._sendable(part, entry) for part in message.parts), list[Message]()
        for are_results, run in groupby(parts, key=_is_output):
            if are_results:
                pieces += [Message("tool", (result,)) for result in run]
            else:
                pieces.append(_named(replace(message, parts=tuple(run)), self.codec))
        if not pieces and entry.role == "user":
            pieces.append(_named(replace(message, parts=(_BLANK,)), self.codec))
        return ReadEntry(row, pieces, len(pieces) == 1 and pieces[0].parts == stored.parts)

    def _sendable(self, part: P, entry: Entry) -> P | Result | Text:
        """With a mark for media that the provider refuses, or that the reply can't hold."""
        if isinstance(part, Result) and not part.hosted:
            inner = (self._sendable(own, entry) for own in part.parts)
            return replace(part, parts=tuple(own for own in inner if not isinstance(own, Result)))
        if not isinstance(part, Media) or self.pricer.media(part) is not None:
            return part
        entry.truncated = True
        entry.payload_omitted |= len(part.data) > self.pricer.media_bytes
        return omitted(part)


class _OpenCalls:
    """A result answers the newest step that awaits it, and there the first call that does."""

    def __init__(self) -> None:
        # By each way to name a call: the steps, and the places of their calls.
        self._steps: dict[object, list[tuple[Step, deque[int]]]] = {}
        self._newest: dict[object, tuple[Step, int]] = {}

    def add(self, call: Call, step: Step) -> None:
        for name in (("id", call.id), ("name", call.name), step):
            steps = self._steps.setdefault(name, [])
            if not steps or steps[-1][0] is not step:
                steps.append((step, deque()))
            steps[-1][1].append(len(step.results))
            self._newest[name] = step, len(step.results)

    def answer(self, piece: Piece, step_before: Step | None) -> bool:
        """False if it has no call. One that names no call answers the step before it."""
        result = result_of(piece.whole)
        by_name = "name", result.name
        names = (("id", result.call_id), by_name) if result.call_id else (by_name, step_before)
        if not (name := next((name for name in names if name in self._newest), None)):
            return False
        step, place = self._call_named(name)
        earlier = result_of(step.results[place].whole)
        # A call that is answered twice has both outputs.
        if step.results[place].entry:
            piece.whole = Message("tool", (replace(result, parts=earlier.parts + result.parts),))
        piece.whole = _answering(piece.whole, earlier.call_id, earlier.name)
        piece.earlier_keys = step.results[place].keys
        step.results[place] = piece
        return True

    def _call_named(self, name: object) -> tuple[Step, int]:
        steps = self._steps[name]
        while steps:
            step, places = steps[-1]
            if not places:
                steps.pop()
            elif not step.results[place := places.popleft()].entry:
                return step, place
        return self._newest[name]


@once_per_message
def _missing_results(message: Message) -> list[Message]:
    return [Message("tool", (Result(own.id, own.name, _NO_RESULT),)) for own in calls_of(message)]


def _answering(output: Message, call_id: str, name: str) -> Message:
    """It is kept with the output, so that what is known of it stays known."""
    if (answer := output.results.get((call_id, name))) is None:
        result = replace(result_of(output), call_id=call_id, name=name)
        answer = output.results[call_id, name] = Message("tool", (result,))
    return answer


def _is_output(part: Part) -> bool:
    return isinstance(part, Result) and not part.hosted


def result_of(message: Message) -> Result:
    (result,) = message.parts
    assert isinstance(result, Result)
    return result


def _named(message: Message, codec: PromptCodec) -> Message:
    """A user's text starts with the name, unless the provider's own message has a place for it."""
    if message.role in ("assistant", "system"):
        return message
    first, *rest = message.parts
    if not (speaker := one_line(message.name)) or (message.native and codec.names_speakers):
        return replace(message, role="user")
    if isinstance(first, Text):
        return Message("user", (replace(first, text=f"{speaker}: {first.text}"), *rest))
    return Message("user", (Text(f"{speaker}:"), first, *rest))


@once_per_message
def _as_users_message(output: Message) -> Message:
    parts = result_of(output).parts
    text = escape_tags(plain_text([part for part in parts if not isinstance(part, Media)]))
    media = (part for part in parts if isinstance(part, Media))
    return Message("user", (Text(f"<tool_output>\n{text}\n</tool_output>"), *media))
