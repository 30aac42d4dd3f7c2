"""Makes a turn fit its room: its question and its newest step lose least."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from recalld_server.context.excerpts import Excerpter
from recalld_server.context.prompts.pieces import Piece
from recalld_server.context.prompts.steps import Step

# Below these sizes, an excerpt says too little to be worth its step, or to be a message at all.
_USEFUL_TOKENS, _LEAST_TOKENS = 48, 12
# A text of an essential step gets this many times the room of any other.
_ESSENTIAL_WEIGHT = 6
# Other steps go before an essential text is cut below one part in this many of the room.
_ESSENTIAL_PARTS = 3


def cost_of(steps: Sequence[Step]) -> int:
    return sum(step.cost for step in steps)


def squeeze(steps: list[Step], room: int, excerpter: Excerpter) -> list[Step] | None:
    """Leaves out images and then whole steps of the middle, as far as cutting is not enough.

    None if the essential steps don't fit at their smallest.
    """
    if cost_of(steps) <= room:
        return steps
    for step in steps:
        _drop_large_reasoning(step, room // _ESSENTIAL_WEIGHT)
    if cost_of(steps) <= room:
        return steps
    essential = _essential(steps)
    others = [step for step in steps if id(step) not in essential]
    needed = [piece for step in steps if id(step) in essential for piece in step.pieces]
    excess = _cost_at(needed, max(room // _ESSENTIAL_PARTS, _LEAST_TOKENS)) - room
    excess += sum(_cost_at(step.pieces, _USEFUL_TOKENS) for step in others)
    excess = _omit_media([piece for step in others for piece in step.pieces], excess)
    dropped = set()
    # The first step goes last, since some models think only there and want that back.
    for step in others[1:] + others[:1]:
        if excess > 0:
            excess -= _cost_at(step.pieces, _USEFUL_TOKENS)
            dropped.add(id(step))
    if _omit_media(needed, _cost_at(needed, _LEAST_TOKENS) - room) > 0:
        return None
    rest = [piece for step in others if id(step) not in dropped for piece in step.pieces]

    def allowances(level: int) -> tuple[int, int]:
        return level, max(level // _ESSENTIAL_WEIGHT, _USEFUL_TOKENS)

    fits, too_much = _LEAST_TOKENS, room * _ESSENTIAL_WEIGHT + 1
    while too_much - fits > 1:
        level = (fits + too_much) // 2
        if sum(map(_cost_at, (needed, rest), allowances(level))) <= room:
            fits = level
        else:
            too_much = level
    for pieces, allowance in zip((needed, rest), allowances(fits), strict=True):
        for piece in pieces:
            piece.cut(allowance, excerpter)
    return [step for step in steps if id(step) not in dropped]


def newest_question(steps: Sequence[Step]) -> Step | None:
    return next((step for step in reversed(steps) if step.role == "user"), None)


def _essential(steps: list[Step]) -> set[int]:
    """The turn's questions, its last step, and the step that a late result has just joined."""

    def newest_id(step: Step) -> int:
        return max((piece.entry.id for piece in step.pieces if piece.entry), default=0)

    questions = [step for step in steps if step.role == "user"]
    stored = [step for step in questions if newest_id(step)]
    spoken = [step for step in steps if step.role != "system"]
    essential = [*questions[:1], *questions[-1:], *stored[-1:], *spoken[-1:]]
    return {id(step) for step in (*essential, max(steps, key=newest_id))}


def _drop_large_reasoning(step: Step, most: int) -> None:
    """Reasoning and hosted tools' results can't be cut, but an answer is valid without them."""
    sealed = sum(p.fixed_cost - sum(media.cost for media in p.media) for p in step.pieces)
    if step.as_text and sealed > max(most, _USEFUL_TOKENS):
        pieces = step.as_text()
        if pieces and _cost_at(pieces, most) < _cost_at(step.pieces, most):
            step.pieces, step.as_text = pieces, None


def _cost_at(pieces: Sequence[Piece], allowance: int) -> int:
    return sum(p.fixed_cost + sum(min(slot.cost, allowance) for slot in p.slots) for p in pieces)


def _omit_media(pieces: Sequence[Piece], excess: int) -> int:
    """Oldest first, until `excess` tokens are saved. Returns how many remain to be saved."""
    for piece in pieces:
        while excess > 0 and piece.media:
            before = _cost_at([piece], _LEAST_TOKENS)
            saved = list(accumulate(media.cost for media in piece.media))
            piece.omit(piece.media[: bisect_left(saved, excess) + 1])
            excess -= before - _cost_at([piece], _LEAST_TOKENS)
    return excess
