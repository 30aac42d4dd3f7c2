"""The input of one model call, within a budget.

The server builds it from the stored session. The runner's input can differ from that in two ways:
it ends with items that are not stored yet, as in a streamed run, or a handoff has rewritten it.
An agent that runs as a tool inherits the filter, and its input counts as rewritten.
"""

import logging
import re
from bisect import bisect_left
from itertools import dropwhile
from typing import Any, cast

from agents.run import ModelInputData

from recalld._context import (
    ContextOptions,
    Json,
    StoredSession,
    after_last,
    payload_of,
    pinned_part,
    recalled_part,
    text_of,
)
from recalld._estimates import ends_of, message_tokens, newest_that_fit, text_tokens
from recalld._models.sessions import AssembledContext, Entry
from recalld._transport.calls import Steps
from recalld._wire.values import invalid

_log = logging.getLogger("recalld")

_LEAST_CHARS = 80
# Beside a rewritten input, what is recalled gets at most one part in this many of the budget.
_RECALLED_PARTS = 2
# The server's own results and call ids, which no runner's input has.
_NO_RESULT = "[No result was recorded for this call.]"
_RENAMED = re.compile(r"call_\d+_\d+")


def budgeted_input(
    session: StoredSession,
    given: ModelInputData,
    limit: int | None,
    max_tokens: int,
    options: ContextOptions,
) -> Steps[ModelInputData]:
    """`limit` is how many items the runner reads from the session."""
    items, instructions = cast(list[Json], given.input), given.instructions or ""
    entries = yield from session.read(max_turns=1)
    if (unstored := _unstored(items, entries, limit)) is None:
        return (yield from _from_rewritten(session, items, instructions, max_tokens, options))
    room, query = max_tokens - message_tokens(unstored), _question_text(unstored)
    if room < 1:
        raise invalid("max_tokens", "is too small for the new input", max_tokens)
    assembled = yield session.assemble(
        "openai_responses", room, options, instructions=instructions, query=query
    )
    prompt = assembled.prompt
    history: list[Json] = prompt["input"]
    if _has_removed_results(history, items):
        return (yield from _from_rewritten(session, items, instructions, max_tokens, options))
    if unstored:
        recalled = _take_recalled(history)
        # The server ends a prompt with the query, or with a mark if it has no question at all.
        ends_with_stored = entries and (entries[-1].role == "user" or not query)
        if _is_question(history[-1]) and not ends_with_stored:
            history.pop()
        history = _with_recalled([*history, *unstored], recalled)
    return ModelInputData(cast(Any, history), prompt.get("instructions"))


def _unstored(items: list[Json], newest_turn: list[Entry], limit: int | None) -> list[Json] | None:
    """The items after the stored turn. None if some of that turn was removed from the input."""
    stored = (payload_of(own) or {"role": own.role, "content": own.content} for own in newest_turn)
    keys, given = [key for key in map(_key, stored) if key], set(map(_key, items))
    present = [key for key in keys if key in given]
    rest = items[_end_of(present, items) :]
    # Before a new question, a session's limit or a failed run can have left part of the turn out.
    is_unread = limit is not None and 0 <= limit < len(newest_turn)
    is_new_run = any(map(_is_question, rest)) and (
        present or (is_unread and all(map(_is_from_caller, rest)))
    )
    return rest if is_new_run or present == keys else None


def _end_of(keys: list[tuple[str, str]], items: list[Json]) -> int:
    """The place after those keys. A new item can repeat the last, so all must match if they can."""
    keyed = [(place, key) for place, item in enumerate(items, 1) if (key := _key(item))]
    for end in range(len(keyed), len(keys) - 1, -1) if keys else ():
        if [key for _, key in keyed[end - len(keys) : end]] == keys:
            return keyed[end - 1][0]
    return after_last(items, lambda item: [_key(item)] == keys[-1:])


def _has_removed_results(history: list[Json], items: list[Json]) -> bool:
    """Whether the input lacks a stored result that comes after the input's own start."""
    given = set(map(_key, items)) - {None}
    return any(
        item.get("type") == "function_call_output"
        and _key(item) not in given
        and not (_RENAMED.fullmatch(item["call_id"]) or item["output"] == _NO_RESULT)
        for item in dropwhile(lambda item: _key(item) not in given, history)
    )


def _from_rewritten(
    session: StoredSession,
    items: list[Json],
    instructions: str,
    max_tokens: int,
    options: ContextOptions,
) -> Steps[ModelInputData]:
    """The runner's own newest turns, so that what a handoff's filter removed stays removed."""
    assembled: AssembledContext = yield session.assemble(
        "openai_responses",
        (max_tokens + text_tokens(instructions)) // _RECALLED_PARTS,
        options | {"history_share": 0, "related_share": 0},
        instructions=instructions,
    )
    prompt = assembled.prompt
    pinned = pinned_part(prompt.get("instructions", ""), instructions)
    system = "\n\n".join(filter(None, [instructions, pinned]))
    recalled = _take_recalled(prompt["input"])
    starts = sorted({0, *(place for place, item in enumerate(items) if _is_question(item))})
    costs = [message_tokens([item]) for item in items]
    room = max_tokens - message_tokens([system, recalled])
    newest = _shortened(items[newest_that_fit(costs, starts, room) :], room)
    return ModelInputData(cast(Any, _with_recalled(newest, recalled)), system or None)


def _shortened(items: list[Json], room: int) -> list[Json]:
    """Cuts the longest texts until the items fit."""
    if message_tokens(items) <= room:
        return items
    sizes = range(_LEAST_CHARS, room * 8)
    too_long = bisect_left(sizes, True, key=lambda size: message_tokens(_cut(items, size)) > room)
    if not too_long:
        _log.warning("the model's input exceeds max_tokens: its newest turn can't be cut to fit")
        return items
    return _cut(items, sizes[too_long - 1])


def _cut(items: list[Json], chars: int) -> list[Json]:
    """Messages and functions' results. A provider checks that other items come back unchanged."""

    def cut(value: Any) -> Any:
        if isinstance(value, list):
            return [own | {"text": cut(own["text"])} if "text" in own else own for own in value]
        return ends_of(value, chars) if isinstance(value, str) else value

    shortened = []
    for item in items:
        field = "output" if item.get("type") == "function_call_output" else "content"
        is_text = field in item and (field == "output" or "role" in item)
        shortened.append(item | {field: cut(item[field])} if is_text else item)
    return shortened


def _key(item: Json) -> tuple[str, str] | None:
    """What stays the same when the runner stores an item or reads it back."""
    if call_id := item.get("call_id"):
        return str(item.get("type")), str(call_id)
    return (str(item["role"]), text_of(item)) if item.get("role") else None


def _is_question(item: Json) -> bool:
    return item.get("role") == "user"


def _is_from_caller(item: Json) -> bool:
    return item.get("role") in ("user", "system", "developer")


def _question_text(items: list[Json]) -> str:
    place = after_last(items, _is_question)
    return text_of(items[place - 1]).strip() if place else ""


def _take_recalled(items: list[Json]) -> str:
    """Removes the recalled part from a prompt's newest question, and returns it."""
    question = items[after_last(items, _is_question) - 1]
    if recalled := recalled_part(text_of(question)):
        content = question["content"]
        is_text = isinstance(content, str)
        question["content"] = content.removeprefix(f"{recalled}\n\n") if is_text else content[1:]
    return recalled


def _with_recalled(items: list[Json], recalled: str) -> list[Json]:
    """The runner's items are not changed, since it stores them later."""
    if not recalled:
        return items
    if not (place := after_last(items, _is_question)):
        return [{"role": "user", "content": recalled}, *items]
    content = items[place - 1]["content"]
    if isinstance(content, str):
        content = f"{recalled}\n\n{content}"
    else:
        content = [{"type": "input_text", "text": recalled}, *content]
    return [*items[: place - 1], items[place - 1] | {"content": content}, *items[place:]]
