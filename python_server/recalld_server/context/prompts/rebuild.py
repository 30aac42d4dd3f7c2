"""Makes a new window, which leaves room for many turns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise

from recalld.v1 import context_pb2 as api
from recalld_server.context.markdown import PINNED_PARTS, too_small
from recalld_server.context.prompts import trim
from recalld_server.context.prompts.draft import Draft
from recalld_server.context.prompts.notes import current_lines
from recalld_server.context.prompts.pieces import USEFUL_TOKENS, Piece, shrink
from recalld_server.context.prompts.plan import Note
from recalld_server.context.prompts.steps import (
    Step,
    cost_of,
    entry_id_of,
    key_of,
    newest_question,
    pieces_of,
)
from recalld_server.context.prompts.window import Window, summary_block
from recalld_server.messages.model import Reasoning
from recalld_server.sessions.entries import Stored
from recalld_server.sessions.rendering import escape

# Shares of the room that the instructions and the pinned memories leave. A session within the first
# is kept whole. Of a longer one, the history's share is kept, but within the other two.
_WHOLE_SHARE, _MOST_KEPT, _LEAST_KEPT = 0.7, 2 / 3, 0.35
# Once a window has been full, more pinned memories than this would push out every turn.
_PINNED_SHARE = 0.5
# A rebuild tries to leave room for so many steps like the newest ones.
_STEPS_AHEAD = 20
# The summary has one part in so many of the most that is kept, and so has a note that stays of
# the room. The session's opening has at most one part in so many of it.
_SUMMARY_PARTS, _RUNNING_NOTE_PARTS, _OPENING_PARTS = 5, 5, 6
# "Yes" means nothing alone, so the steps before the newest get one part in so many of the room, or
# so many tokens if that is less.
_OLDER_PARTS, _OLDER_TOKENS = 4, 1000
# With less, a summary's tags leave no room for a line.
_LEAST_SUMMARY_TOKENS = 140


async def rebuild(draft: Draft, window: Window, old: Window | None) -> None:
    """Fills an empty window. `old` is the last one, if what it recalled may be shown again."""
    is_full = window.plan.rebuilt == api.REBUILD_REASON_FULL
    most_kept = int(draft.budget * _WHOLE_SHARE) if is_full else draft.budget
    shown = set(map(entry_id_of, old.plan.pieces if old else ()))
    stored = await draft.transcript.newest(most_kept, shown) if draft.transcript else []
    steps = await draft.steps(stored)
    draft.add_query(steps)
    if not draft.shares["history"] and (question := newest_question(steps)):
        steps = steps[steps.index(question) :]
    if draft.lacks_opening(steps):
        window.plan.has_opening = True
        steps.insert(0, window.opening())
    await _Rebuild(draft, window, old, steps, stored).run()


@dataclass(slots=True)
class _Rebuild:
    draft: Draft
    window: Window
    old: Window | None
    # All that was read, oldest first.
    steps: list[Step]
    stored: Sequence[Stored]

    async def run(self) -> None:
        draft, window, plan = self.draft, self.window, self.window.plan
        await draft.off_loop(self._keep_plain_reasoning)
        await draft.off_loop(trim.omit_media, self.steps, draft.reader.pricer)
        room = self._room - self._least_frame
        essential = await draft.off_loop(cost_of, trim.essential_steps(self.steps))
        spare = room - essential if essential <= room else room // PINNED_PARTS
        if plan.rebuilt == api.REBUILD_REASON_FULL:
            spare = min(spare, int(room * _PINNED_SHARE))
        await draft.notes.pin(window, spare - window.cost([summary_block("")]))

        room, cost = self._room, await draft.off_loop(cost_of, self.steps)
        is_all = not (draft.transcript and len(self.stored) < draft.transcript.head.message_count)
        is_small = cost <= room * min(self._history_share + 0.1, _WHOLE_SHARE)
        spare = min(room - self._least_frame - (cost if is_all and is_small else essential), room)
        spare -= window.cost([summary_block("")])
        await draft.notes.introduce(window, spare, self.steps if is_all and is_small else ())
        room = self._room
        if is_all and (is_small or (cost <= room and plan.rebuilt != api.REBUILD_REASON_FULL)):
            window.steps = self.steps
            await self._introduce_again()
            self._keep_notes(int(room * _WHOLE_SHARE) - cost)
            await self._recall(may_overflow=not is_small)
            if await draft.off_loop(draft.fits, window):
                return
        plan.notes = []
        await self._trim(room)
        await self._introduce_again()
        await self._recall(may_overflow=False)

    async def _introduce_again(self) -> None:
        """Now that the history is known, other lines take the place of those that it holds."""
        window, base = self.window, self.draft.notes.base
        keys = {base + entry_id_of(piece.key) for piece in pieces_of(window.steps)}
        if any(line.id and line.key in keys for line in window.plan.profile):
            room = window.cost(window.profile_block())
            await self.draft.notes.introduce(window, room, window.steps)

    @property
    def _room(self) -> int:
        return self.draft.budget - self.window.start_cost()

    @property
    def _least_frame(self) -> int:
        """What the date costs."""
        return self.window.cost(self.window.note_block(Note(0, self.draft.notes.retrieval.today)))

    @property
    def _history_share(self) -> float:
        shares = self.draft.shares
        return shares["history"] / sum(shares.values()) if shares["history"] else _MOST_KEPT

    @property
    def _question(self) -> Step:
        question = newest_question(self.steps)
        assert question
        return question

    def _keep_plain_reasoning(self) -> None:
        """Reasoning that is not signed is bound to nothing, and its model needs it for the turn."""
        if (
            self.draft.reader.codec.strict_roles
            or self.window.plan.rebuilt == api.REBUILD_REASON_REMOVED
        ):
            return
        last = self.old.plan if self.old else None
        if not last and self.window.plan.rebuilt != api.REBUILD_REASON_NEW:
            return
        new, replayed = (key_of(last.through + 1), set(last.reasoning)) if last else (0, set())
        for step in self.steps[self.steps.index(self._question) :]:
            for piece in step.said if step.results else ():
                was_left_out = piece.key < new and piece.key not in replayed
                piece.keeps_reasoning = _has_plain_reasoning(piece) and not was_left_out

    def _keep_notes(self, room: int) -> None:
        """Old notes stay, newest first, as far as there is room. A full window keeps only one."""
        window, question = self.window, self._question
        if not self.old:
            return
        keys = {step.key for step in window.steps if step.role == "user"}
        keys -= {question.key} if question is self.steps[-1] else set()
        current = {own.line for own in current_lines(self.old) if not own.changed}
        shown = {line.row for line in window.plan.pinned + window.plan.profile}
        base, scope = self.draft.notes.base, window.lines.scope.id
        shown |= {(scope, base + entry_id_of(piece.key)) for piece in pieces_of(window.steps)}
        notes = [note for note in self.old.plan.notes if note.asked and note.before in keys]
        for note in reversed(
            notes[-1:] if window.plan.rebuilt == api.REBUILD_REASON_FULL else notes
        ):
            lines = [line for line in note.lines if line in current and line.row not in shown]
            # Where the running turn has lost a line, it recalls again.
            if note.before == question.key and len(lines) < len(note.lines):
                continue
            note = note._replace(lines=tuple(lines))
            if (room := room - window.cost(window.note_block(note))) < 0:
                return
            window.plan.notes.insert(0, note)

    async def _trim(self, room: int) -> None:
        draft, window, steps = self.draft, self.window, self.steps
        kept = await draft.off_loop(self._essential, room)
        # A new question may build on what the one before it recalled.
        questions = [step for step in steps if step.role == "user"]
        window.steps = questions[-2 if self._question is steps[-1] else -1 :]
        self._keep_notes(
            min(room // _RUNNING_NOTE_PARTS, room - cost_of(kept) - 2 * self._least_frame)
        )
        target = await draft.off_loop(self._target, room)
        spent = cost_of(kept) + sum(window.cost(window.note_block(n)) for n in window.plan.notes)
        spare = int(room * (1 - trim.RECALLED_SHARE)) - spent - 2 * self._least_frame
        summary_room = max(self._most_kept(room) // _SUMMARY_PARTS, _LEAST_SUMMARY_TOKENS)
        least = min(room // _OLDER_PARTS, _OLDER_TOKENS)
        older_room = min(max(target - spent - summary_room, least), spare)
        older_room = min(older_room, max(spare - _LEAST_SUMMARY_TOKENS, spare // 2))
        summary_room = min(summary_room, spare - older_room)
        # What was not read needs a summary in any case.
        reusable = 0 if self._gaps(steps) else summary_room
        kept += await draft.off_loop(trim.older_steps, steps, kept, older_room + reusable, reusable)
        window.steps = sorted(kept, key=lambda step: step.key)
        keys = {step.key for step in kept}
        window.plan.notes = [note for note in window.plan.notes if note.before in keys]
        window.plan.gaps = self._gaps(kept)
        if draft.transcript and window.plan.gaps:
            await self._summarize(summary_room)

    def _target(self, room: int) -> int:
        # The next steps will come with their reasoning, which a rebuild takes from these.
        price = self.draft.reader.pricer.message
        costs = (
            sum(price(own.whole) for own in step.pieces) for step in self.steps[-_STEPS_AHEAD:]
        )
        newest = [min(cost, room // trim.CUT_PARTS) for cost in costs]
        # They will recall about as much as those since the last rebuild, which still have notes.
        recalled = api.PROMPT_MESSAGE_KIND_RECALLED
        sent = self.old.plan.sent[-2 * _STEPS_AHEAD :] if self.old else []
        sent = list(dropwhile(lambda own: own.kind != recalled, sent))
        notes = [own.cost for own in sent if own.kind == recalled]
        noted = max(len(sent) - len(notes), _STEPS_AHEAD // 2)
        step = sum(newest) / len(newest) + sum(notes) / noted
        leaving_room = max(room - _STEPS_AHEAD * step, room * _LEAST_KEPT)
        return min(int(leaving_room), self._most_kept(room))

    def _most_kept(self, room: int) -> int:
        return int(room * min(self._history_share, _MOST_KEPT))

    def _essential(self, room: int) -> list[Step]:
        """With the session's opening, unless there is no room for even an excerpt."""
        window, essential = self.window, trim.essential_steps(self.steps)
        opening = [step for step in trim.opening_steps(self.steps) if step not in essential]
        excerpter, mark = self.draft.excerpter(self._question), window.cost([summary_block("")])
        is_cut = len(essential) < len(self.steps) or bool(self._gaps(self.steps))
        most = room - self._least_frame - mark * is_cut
        recalled = min(self.draft.recalled_share(room), int(room * trim.RECALLED_SHARE))
        spare = most - cost_of(essential)
        # A question that can be whole gives way neither to the opening nor to what is recalled.
        if self._question is self.steps[-1] and spare >= USEFUL_TOKENS * len(opening):
            recalled = 0
        else:
            spare = room
        for step in opening:
            parts = trim.CUT_PARTS if step.role == "system" else _OPENING_PARTS
            size = min(room // parts, spare // len(opening))
            shrink(step.pieces, max(size, USEFUL_TOKENS), excerpter)
        for others in (opening, [step for step in opening if not step.said[0].entry]):
            left = most - cost_of(others)
            if trim.fit_essential(essential, left - recalled, left, excerpter):
                return others + essential
        needed = "the instructions, the newest question and the newest step"
        raise too_small(self.draft.request.max_tokens, needed)

    def _gaps(self, shown: Sequence[Step]) -> list[int]:
        """The keys of the steps that follow one which is left out, or which was not read."""
        if not self.draft.shares["history"] or not self.draft.transcript:
            return []
        # A set of as many steps takes twice the memory.
        kept, base = dict.fromkeys(shown), self.draft.transcript.head.base
        slots = {own.entry.id: own.slot for own in self.stored}
        read = {base, *slots.values()}

        def follows_unread(step: Step) -> bool:
            entry = step.said[0].entry
            return bool(entry and slots[entry.id] - 1 not in read)

        pairs = pairwise([None, *self.steps])
        return [
            step.key
            for before, step in pairs
            if step in kept and step and (follows_unread(step) or (before and before not in kept))
        ]

    async def _summarize(self, room: int) -> None:
        window, transcript, count = (
            self.window,
            self.draft.transcript,
            self.draft.reader.pricer.text,
        )
        assert transcript
        shown = {entry_id_of(key) for piece in pieces_of(window.steps) for key in piece.keys}
        room -= window.cost([summary_block(".")])
        if room > 0:
            window.summary, window.plan.summarized = await transcript.summary(
                entry_id_of(window.plan.gaps[-1]),
                shown,
                room,
                lambda text: count(escape(text)),
                window.lines.zone,
            )

    async def _recall(self, *, may_overflow: bool) -> None:
        draft, window, question = self.draft, self.window, self._question
        notes, room = window.plan.notes, self._room
        if not (notes and notes[-1].before == question.key):
            share, free = (
                draft.recalled_share(room),
                draft.budget - await draft.off_loop(window.cost),
            )
            if self.steps[-1].results:
                share = free = min(share, free, room // _RUNNING_NOTE_PARTS)
            free = max(free, share) if may_overflow else free
            notes.append(await draft.notes.recall(window, question, (), share=share, free=free))
        draft.notes.add_date(window)


def _has_plain_reasoning(piece: Piece) -> bool:
    parts = piece.whole.parts
    is_signed = any(part.native and part.native.signature for part in parts)
    return not is_signed and any(isinstance(part, Reasoning) for part in parts)
