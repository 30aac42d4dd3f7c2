"""Turns stored messages into the steps of a prompt, with each result straight after its call."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import Any

from recalld.v1.common_pb2 import Entry
from recalld_server.context.prompts.calls import OpenCalls, Output, rename_calls
from recalld_server.context.prompts.formats import base
from recalld_server.context.prompts.formats.base import Format, Json, Native
from recalld_server.context.prompts.pieces import Piece
from recalld_server.context.rendering import Meter, one_line
from recalld_server.sessions.payloads import read_payload
from recalld_server.sessions.payloads.parts import Call, Image, Part, Result, Text
from recalld_server.speech.recalled import escape_tags, without_recalled
from recalld_server.speech.speakers import role_of, text_of

# Any other role but a tool's is a person's.
ROLES = dict.fromkeys(("assistant", "model", "ai"), "assistant")
ROLES |= dict.fromkeys(("system", "developer"), "system")

_NO_RESULT = Result("", "", (Text("[No result was recorded for this call.]"),))
_BLANK = Text("[Empty message]")
# What all four providers accept as a call's id.
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")


@dataclass(slots=True)
class Step:
    """Shown whole or not at all: a message, or the model's output with the results of its calls."""

    role: str
    pieces: list[Piece]
    call_ids: list[str] = field(default_factory=list)
    # For a native answer without calls: gives it as text, without its reasoning.
    as_text: Callable[[], list[Piece]] | None = None

    @property
    def cost(self) -> int:
        return sum(piece.cost for piece in self.pieces)


@dataclass(slots=True)
class _Said:
    """A message, or the part of one that lies between its tool results."""

    role: str
    entry: Entry
    parts: Sequence[Part]
    native: list[Json] | None
    calls: list[tuple[Call, list[Output]]]


@dataclass(frozen=True, slots=True)
class StepWriter:
    format: Format
    meter: Meter

    def steps(self, entries: Sequence[Entry], *, newest: bool = False) -> list[Step]:
        """The entries lose their payloads, and any recalled part that was stored with them."""
        runs: list[list[_Said]] = []
        waiting = OpenCalls()
        is_open = False
        for found in (found for entry in entries for found in self._read(entry)):
            if isinstance(found, Output):
                is_open = False
                if waiting.answer(found, len(runs)):
                    continue
                found = _Said("tool", found.entry, _marked_output(found.result), None, [])
            # Text after calls is the model's next step, so their results go before it.
            joins = (
                is_open and found.role == "assistant" and (found.calls or not runs[-1][-1].calls)
            )
            if not joins:
                runs.append([])
            runs[-1].append(found)
            is_open = found.role == "assistant"
            for call, outputs in found.calls:
                waiting.add(call, outputs, len(runs))
        return [step for run in runs if (step := self._step(run, newest)).pieces]

    def plain(self, role: str, text: str) -> Step:
        (message,) = self.format.message(role, [Text(text)])
        return Step(role, [Piece(role, message, self.meter)])

    def _read(self, entry: Entry) -> Iterator[_Said | Output]:
        payload, role = entry.payload_json, ROLES.get(entry.role, "user")
        entry.content = text_of(entry)
        entry.ClearField("payload_json")
        facts = read_payload(payload) if payload else None
        parts: Sequence[Part] = facts.parts if facts and not facts.problem else ()
        native = self._native(payload, role, parts) if parts else None
        if facts and not parts and any(isinstance(p, Call | Result) for p in facts.parts):
            parts = facts.parts
        if not parts:
            text = Text(entry.content)
            parts = [Result("", entry.name, (text,))] if role_of(entry) == "tool" else [text]
        if native:
            results = (part for part in parts if isinstance(part, Result))
            yield from map(Output, results, [entry] * len(native.results), native.results)
            if native.messages:
                rest = [part for part in parts if not isinstance(part, Result)]
                yield _said(role, entry, rest, native.messages)
            return
        for are_results, run in groupby(parts, key=lambda part: isinstance(part, Result)):
            if are_results:
                yield from (Output(part, entry, None) for part in run if isinstance(part, Result))
            else:
                yield _said(role, entry, list(run), None)

    def _native(self, payload: str, role: str, parts: Sequence[Part]) -> Native | None:
        if not (parsed := base.parse_object(payload)):
            return None
        if "recalled_context" in payload:
            parsed = _without_recalled(parsed)
        native = self.format.native(parsed)
        results = sum(isinstance(part, Result) for part in parts)
        if not native or native.role != role or len(native.results) != results:
            return None
        if not (native.messages or native.results):
            return None
        # Stored system text joins the instructions where the provider has no other place for it.
        if role == "system" and self.format.strict_roles:
            return None
        calls = [part for part in parts if isinstance(part, Call)]
        can_pair = self.format.matches_by_name or all(call.id for call in calls)
        return native if can_pair and not (calls and role != "assistant") else None

    def _step(self, run: list[_Said], newest: bool) -> Step:
        ids = [call.id for said in run for call, _ in said.calls if call.id]
        repeats_ids = len(set(ids)) < len(ids)
        if repeats_ids or not all(map(self._can_stay_native, run)):
            run = [replace(said, native=None) for said in run]
        step, results = Step(run[0].role, []), []
        images: list[Piece] = []
        for said in run:
            calls = [
                call
                if said.native
                else self._portable(call, said.entry, len(step.call_ids) + place, repeats_ids)
                for place, (call, _) in enumerate(said.calls)
            ]
            step.call_ids += [call.id for call in calls]
            step.pieces += self._spoken(said, calls, newest)
            for call, (_, outputs) in zip(calls, said.calls, strict=True):
                result, *shown = self._result(call, outputs, is_native=bool(said.native))
                results.append(result)
                images += shown
        step.pieces = self._without_loose_reasoning(step.pieces) + results + images
        if step.role == "assistant" and not step.call_ids and any(said.native for said in run):
            step.as_text = partial(self._as_text, run)
        return step

    def _as_text(self, run: list[_Said]) -> list[Piece]:
        pieces = []
        for said in run:
            if text := base.plain_text(_content(said)):
                (message,) = self.format.message("assistant", [Text(text)])
                pieces.append(Piece("assistant", message, self.meter, said.entry))
        return pieces

    def _can_stay_native(self, said: _Said) -> bool:
        has_native_results = all(len(own) == 1 and own[0].native for _, own in said.calls)
        return has_native_results or all(map(self.format.takes_plain_result, said.native or ()))

    def _portable(self, call: Call, entry: Entry, place: int, repeats_ids: bool) -> Call:
        is_accepted = _PORTABLE_ID.fullmatch(call.id) or self.format.matches_by_name
        call_id = call.id if is_accepted and not repeats_ids else f"call_{entry.id}_{place}"
        return Call(call_id, base.tool_name(call.name), call.arguments)

    def _spoken(self, said: _Said, calls: list[Call], newest: bool) -> list[Piece]:
        role = "user" if said.role == "tool" else said.role
        if said.native:
            pieces = [Piece(role, own, self.meter, said.entry, True) for own in said.native]
            if said.role == "user" and said.entry.name and "name" not in said.native[0]:
                self.format.put_first(said.native[0], f"{one_line(said.entry.name)}:")
                pieces[0].measure()
            return pieces
        is_users = said.role == said.entry.role == "user"
        if not ((content := _content(said) or [_BLANK] * is_users) or calls):
            return []
        if role == "system":
            content = [Text(base.plain_text(content))]
        messages = self.format.message(role, content, calls)
        if calls and newest:
            self.format.mark_converted(messages[0])
        return [Piece(said.role, message, self.meter, said.entry) for message in messages]

    def _result(self, call: Call, outputs: list[Output], *, is_native: bool) -> list[Piece]:
        """The result, and then a user's message with its images if it can't hold them itself."""
        entry = outputs[-1].entry if outputs else None
        if is_native and len(outputs) == 1 and (native := outputs[0].native):
            return [Piece("tool", native, self.meter, entry, True)]
        content = _usable(part for output in outputs for part in output.result.content)
        result = replace(outputs[-1].result, content=tuple(content)) if outputs else _NO_RESULT
        messages = [self.format.result(call, result)]
        images = [part for part in content if isinstance(part, Image)]
        pieces = [Piece("tool", messages[0], self.meter, entry)]
        if images and not self.format.results_hold_images:
            label = Text(f"The tool {call.name} returned this:")
            (shown,) = self.format.message("user", [label, *images])
            pieces.append(Piece("user", shown, self.meter, entry))
        return pieces

    def _without_loose_reasoning(self, pieces: list[Piece]) -> list[Piece]:
        needed: list[Piece] = []
        for piece in reversed(pieces):
            if not self.format.needs_next(piece.message) or (needed and needed[-1].is_native):
                needed.append(piece)
        return needed[::-1]


def make_call_ids_unique(steps: Iterable[Step]) -> None:
    """Some models repeat ids, which Anthropic refuses. The earliest call keeps its own."""
    seen: set[str] = set()
    for step in steps:
        if repeated := seen.intersection(filter(None, step.call_ids)):
            entry_id = next(piece.entry.id for piece in step.pieces if piece.entry)
            places = enumerate(step.call_ids)
            new_ids = {old: f"call_{entry_id}_{place}" for place, old in places if old in repeated}
            for piece in step.pieces:
                rename_calls(piece.message, new_ids)
                piece.measure()
        seen.update(step.call_ids)


def _said(role: str, entry: Entry, parts: Sequence[Part], native: list[Json] | None) -> _Said:
    calls: list[tuple[Call, list[Output]]] = [(p, []) for p in parts if isinstance(p, Call)]
    if calls:
        role = "assistant"
    elif role == "user" and role_of(entry) == "tool":
        role = "tool"
    return _Said(role, entry, parts, native, calls)


def _marked_output(result: Result) -> list[Part]:
    """A tool's output that answers no call can only travel in a user's message."""
    images = [part for part in result.content if isinstance(part, Image)]
    return [Text(base.plain_text(result.content), from_tool=True), *images]


def _content(said: _Said) -> list[Text | Image]:
    content = _usable(
        Text(f"<tool_output>\n{escape_tags(part.text)}\n</tool_output>")
        if isinstance(part, Text) and part.from_tool and part.text.strip()
        else part
        for part in said.parts
    )
    entry = said.entry
    speaker = one_line(entry.name or ("" if entry.role == "user" else entry.role))
    if said.role != "user" or not (speaker and content):
        return content
    if isinstance(content[0], Text):
        return [Text(f"{speaker}: {content[0].text}"), *content[1:]]
    return [Text(f"{speaker}:"), *content]


def _usable(parts: Iterable[Part]) -> list[Text | Image]:
    """Without reasoning, calls and blank text, and with a mark for an image that can't be sent."""
    content: list[Text | Image] = []
    for part in parts:
        if isinstance(part, Image):
            content.append(part if base.is_portable(part) else Text(base.IMAGE_MARK))
        elif isinstance(part, Text) and (text := without_recalled(part.text)).strip():
            content.append(Text(text))
    return content


def _without_recalled(value: Any) -> Any:
    if isinstance(value, str):
        return without_recalled(value)
    if isinstance(value, dict):
        return {key: _without_recalled(own) for key, own in value.items()}
    if isinstance(value, list):
        cleaned = ((item, _without_recalled(item)) for item in value)
        return [new for old, new in cleaned if new == old or not _is_empty_text(new)]
    return value


def _is_empty_text(part: Any) -> bool:
    return isinstance(part, dict) and part.get("text") == ""
