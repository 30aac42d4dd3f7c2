"""Fits ADK's contents to a budget. They can be longer than the events that they are made from."""

import json
from bisect import bisect_left

from google.genai import types

from recalld._estimates import ends_of, message_tokens, newest_that_fit
from recalld._wire.values import invalid

# Whole steps are left out before a text is cut below the first size. The second is the least.
_USEFUL_CHARS, _LEAST_CHARS = 400, 80


def fit(
    contents: list[types.Content],
    starts: list[int],
    *,
    summary: str,
    recalled: str,
    reserved: int,
    max_tokens: int,
) -> tuple[list[types.Content], list[types.Content]]:
    """The earlier turns and the newest. It leaves out the oldest, and then shortens the newest.

    `starts` are the places of the turns, and `reserved` is what the rest of the request costs.
    """
    room = max_tokens - reserved
    question = starts[-1] if starts else 0
    notes = message_tokens([summary, recalled])
    costs = [cost([content]) for content in contents]
    first = newest_that_fit(costs, sorted({0, *starts}), room - notes)
    turn = contents[question:] if first == question else []
    if turn and cost(turn) > room - notes:
        if not (cut := _shortened(turn, room - notes)):
            summary = recalled = ""
            if not (cut := _shortened(turn, room)):
                needed = "the instructions, the newest question and the newest step"
                raise invalid("max_tokens", f"is too small for {needed}", max_tokens)
        contents = contents[:question] + cut
    earlier = contents[first:question]
    # One long step must not cost the model the whole of the turn before the question.
    if first == question and len(starts) > 1:
        left = room - notes - cost(contents[question:])
        earlier = _shortened(contents[starts[-2] : question], left) or []
    earlier = [*([_user(summary)] if summary else []), *earlier]
    return earlier, _with_recalled(contents[question:], recalled)


def _with_recalled(turn: list[types.Content], recalled: str) -> list[types.Content]:
    if not recalled:
        return turn
    if not turn or turn[0].role == "model":
        return [_user(recalled), *turn]
    parts = [types.Part(text=recalled), *(turn[0].parts or ())]
    return [turn[0].model_copy(update={"parts": parts}), *turn[1:]]


def _shortened(turn: list[types.Content], room: int) -> list[types.Content] | None:
    """Keeps the question and the newest step. None if even those don't fit."""
    # A step starts at any content but the results of the calls before it.
    steps = [place for place, own in enumerate(turn) if place and not has_results(own)]
    costs = [cost(_cut([content], _USEFUL_CHARS)) for content in turn]
    remaining = turn[:1] + turn[newest_that_fit(costs, steps, room - costs[0]) :]
    sizes = range(_LEAST_CHARS, room * 8)
    too_long = bisect_left(sizes, True, key=lambda size: cost(_cut(remaining, size)) > room)
    return _cut(remaining, sizes[too_long - 1]) if too_long else None


def with_short_result(part: types.Part) -> types.Part:
    return _cut_part(part, _LEAST_CHARS)


def has_results(content: types.Content) -> bool:
    return any(part.function_response for part in content.parts or ())


def _cut(contents: list[types.Content], chars: int) -> list[types.Content]:
    return [
        own.model_copy(update={"parts": [_cut_part(part, chars) for part in own.parts or ()]})
        for own in contents
    ]


def _cut_part(part: types.Part, chars: int) -> types.Part:
    """A provider checks that reasoning and signed parts come back unchanged."""
    if part.text and not (part.thought or part.thought_signature):
        return part.model_copy(update={"text": ends_of(part.text, chars)})
    if result := part.function_response:
        text = json.dumps(result.response, ensure_ascii=False, default=str)
        if len(text) > chars:
            result = result.model_copy(update={"response": {"truncated": ends_of(text, chars)}})
            return part.model_copy(update={"function_response": result})
    return part


def cost(contents: list[types.Content]) -> int:
    return message_tokens([content.model_dump(exclude_none=True) for content in contents])


def _user(text: str) -> types.Content:
    return types.Content(role="user", parts=[types.Part(text=text)])
