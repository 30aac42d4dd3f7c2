"""Adds what is new to a session's last window."""

import sys
from collections.abc import Sequence
from operator import attrgetter

from recalld.v1 import context_pb2 as api
from recalld_server.context.prompts.draft import Draft
from recalld_server.context.prompts.lines import PINNED
from recalld_server.context.prompts.notes import is_outdated
from recalld_server.context.prompts.pieces import Piece, shrink
from recalld_server.context.prompts.plan import Plan
from recalld_server.context.prompts.steps import (
    Step,
    cost_of,
    entry_id_of,
    key_of,
    newest_question,
    pieces_of,
)
from recalld_server.context.prompts.trim import CUT_PARTS, RECALLED_SHARE
from recalld_server.context.prompts.turn import WindowFullError
from recalld_server.context.prompts.window import Window, fingerprint_of
from recalld_server.messages.model import Reasoning

# A cut of new output takes at most this share of the free room, and is not made for less than one
# part in so many of the budget.
_CUT_SHARE, _LEAST_CUT_PARTS = 0.75, 8


async def extend(draft: Draft, window: Window, last: Plan) -> int:
    """`window` has a copy of the last plan. Returns the reason to rebuild it, if there is one."""
    transcript, plan, is_new = draft.transcript, window.plan, key_of(last.through + 1).__le__
    assert transcript
    ids = set(map(entry_id_of, last.pieces))
    known = draft.reader.read
    kept = [known[own].stored for own in ids & known.keys()]
    kept += await transcript.named(ids - known.keys())
    if len(kept) < len(ids):
        return api.REBUILD_REASON_REMOVED
    if (added := await transcript.after(last.through)) is None:
        return api.REBUILD_REASON_FULL
    calls = {stored.anchor - transcript.head.base for stored in added if stored.anchor}
    if any(own <= last.through and own not in ids for own in calls):
        return api.REBUILD_REASON_DIVERGED
    window.show(await draft.steps(sorted(kept, key=attrgetter("key")) + added))
    plan.through = transcript.head.last_id
    new = [piece for piece in pieces_of(window.steps) if piece.entry and is_new(piece.key)]
    if draft.reader.codec.strict_roles and any(piece.whole.role == "system" for piece in new):
        return api.REBUILD_REASON_INSTRUCTIONS
    draft.add_query(window.steps)
    # The last prompt's query may have been its only question, or all that followed a gap.
    if draft.lacks_opening(window.steps) or set(plan.gaps) - {step.key for step in window.steps}:
        return api.REBUILD_REASON_DIVERGED
    _move_query_note(window, last)
    question = newest_question(window.steps)
    assert question
    is_asked = is_new(question.key) or question is window.steps[-1]
    if is_new(question.key) and not draft.shares["history"] and added:
        return api.REBUILD_REASON_FULL
    if reason := await draft.off_loop(_fit_new, draft, window, last, new):
        return reason
    if is_asked:
        try:
            await _recall(draft, window, question, new, is_repeated=not added)
        except WindowFullError:
            return api.REBUILD_REASON_FULL
    draft.notes.add_date(window)
    has_grown = is_asked or plan.notes[-1:] != last.notes[-1:]
    return await draft.off_loop(_unless_full, draft, window, new) if has_grown else 0


def _unless_full(draft: Draft, window: Window, new: Sequence[Piece]) -> int:
    """A finished answer's reasoning gives way first, since a rebuild would leave it out too."""
    if draft.fits(window):
        return 0
    if newest_question(window.steps) is window.steps[-1]:
        for piece in new:
            piece.keeps_reasoning = False
    return 0 if draft.fits(window) else api.REBUILD_REASON_FULL


def _move_query_note(window: Window, last: Plan) -> None:
    """What was recalled for a query goes with the question that is stored in its place."""
    notes, new = window.plan.notes, key_of(last.through + 1)
    if notes and notes[-1].asked and notes[-1].before >= new:
        note = notes.pop()
        step = next((step for step in window.steps if step.key >= new), None)
        if step and step.role == "user":
            notes.append(note._replace(before=step.key))


def _fit_new(draft: Draft, window: Window, last: Plan, new: Sequence[Piece]) -> int:
    answer = [] if draft.was_unsure else _first_answer(new)
    for piece in answer:
        piece.keeps_reasoning = True
    blocks = window.blocks()
    prints = [fingerprint_of(block.message) for block in blocks]
    before = [own.fingerprint for own in last.sent]
    if prints[: last.settled] != before[: last.settled]:
        return api.REBUILD_REASON_DIVERGED
    # Reasoning is bound to all that its model was sent, so it must follow exactly that.
    following = [block.piece for block in blocks[len(before) :]][:1]
    if prints[: len(before)] != before or not set(following) & set(answer):
        for piece in answer:
            piece.keeps_reasoning = False
    if window.cost() > draft.budget:
        _cut_output(draft, window, new)
    return _unless_full(draft, window, new)


def _first_answer(new: Sequence[Piece]) -> list[Piece]:
    """The pieces of one response. A provider may give its reasoning as a message of its own."""
    answer: list[Piece] = []
    for piece in sorted(new, key=lambda own: own.key):
        kinds = {isinstance(part, Reasoning) for part in piece.whole.parts}
        if answer and (piece.whole.role != "assistant" or len(kinds) > 1):
            break
        answer += [piece] if piece.whole.role == "assistant" else []
    return answer


def _cut_output(draft: Draft, window: Window, new: Sequence[Piece]) -> None:
    """What no rebuild could show whole is cut now, if there is room for a useful excerpt."""
    room = draft.budget - window.start_cost()
    question, last = newest_question(window.steps), window.steps[-1]
    assert question
    if question is last or cost_of([question, last]) <= room * (1 - RECALLED_SHARE):
        return
    pieces = sorted(set(new).intersection(last.pieces), key=lambda piece: piece.key)
    free = draft.budget - window.cost() + sum(piece.cost for piece in pieces)
    if (size := min(int(free * _CUT_SHARE), room // CUT_PARTS)) >= room // _LEAST_CUT_PARTS:
        shrink(pieces, size, draft.excerpter(question))


async def _recall(
    draft: Draft, window: Window, question: Step, new: Sequence[Piece], *, is_repeated: bool
) -> None:
    """A question that has its note keeps it, unless it is open and the note is out of date."""
    notes, request = window.plan.notes, draft.request
    old = notes[-1] if notes and notes[-1].asked and notes[-1].before == question.key else None
    if old and question is not window.steps[-1]:
        return
    if old:
        notes.pop()
    room = draft.budget - window.start_cost()
    share, free = draft.recalled_share(room), draft.budget - await draft.off_loop(window.cost)
    had_all_pins = not window.plan.pinned_omitted
    news = await draft.notes.news(window, room + window.cost(window.profile_block()), free)
    # An old note may stay in the new one's place, and an answer's reasoning may give way.
    price = draft.reader.pricer.message
    reasoning = sum(price(own.whole) - price(own.bare) for own in new if own.keeps_reasoning)
    left = sys.maxsize if old else free + reasoning
    # It may take its share of a window that is nearly full, which is then rebuilt.
    free = max(free, share)
    note = await draft.notes.recall(window, question, news, share=share, free=free, left=left)
    if old and old.asked == note.asked and not is_outdated(window, old, note, had_all_pins):
        pins = {line.row for line in note.lines if line.kind == PINNED}
        window.plan.pinned_omitted += len(pins - {line.row for line in old.lines})
        note = old
    draft.is_requeried = bool(old and old.asked != note.asked and is_repeated and request.query)
    notes.append(note)
