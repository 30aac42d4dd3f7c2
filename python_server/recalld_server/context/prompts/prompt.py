"""An assembled context as a prompt: what stays the same comes first, and the recalled part last."""

from collections.abc import Sequence
from contextlib import aclosing

from recalld.v1 import context_pb2 as api
from recalld.v1.common_pb2 import Entry
from recalld_server.context.active import message_groups, read_head
from recalld_server.context.excerpts import Excerpter
from recalld_server.context.markdown import HEAVY_BUDGET, PINNED_PARTS, to_markdown, too_small
from recalld_server.context.prompts.formats import FORMATS
from recalld_server.context.prompts.formats.base import dumps
from recalld_server.context.prompts.history import PromptHistory
from recalld_server.context.prompts.pieces import FRAME_TOKENS
from recalld_server.context.prompts.squeeze import cost_of, newest_question, squeeze
from recalld_server.context.prompts.steps import Step, StepWriter, make_call_ids_unique
from recalld_server.context.rendering import SEPARATOR, Meter
from recalld_server.context.retrieval import Retrieval, Services
from recalld_server.context.sections import Section, Shown, fold, room_left, share_out
from recalld_server.context.window import MAX_REPLY_BYTES
from recalld_server.providers.tokens import TokenCounter
from recalld_server.requests.json_text import without_surrogates
from recalld_server.runtime.background import off_loop_if
from recalld_server.sessions.recalled import mark_as_recalled
from recalld_server.sessions.session import SessionRef
from recalld_server.settings import MIB

_OPENING = "[The conversation starts here.]"
_CLOSING = "Continue."
# Gemini takes the least: 20 MB in a request.
_MAX_MEDIA_BYTES = 18 * MIB
# The reply holds text three times: as a prompt, as Markdown and as parts.
_COPIES = 3
_REPLY_BYTES_PER_TOKEN = 32
# What the history leaves for the recalled part, of the room beside a large newest turn.
_LEAST_RECALLED_SHARE = 0.15


async def assemble_prompt(
    services: Services,
    request: api.AssembleContextRequest,
    session: SessionRef,
    shares: dict[str, float],
    count: TokenCounter,
    budget: int,
) -> api.AssembleContextResponse:
    text_bytes = min(
        _REPLY_BYTES_PER_TOKEN * max(request.max_tokens, 1000), MAX_REPLY_BYTES * 3 // 4
    )
    media_bytes = (
        _MAX_MEDIA_BYTES if request.include_large_payloads else MAX_REPLY_BYTES - text_bytes
    )
    per_byte = _COPIES * request.max_tokens / text_bytes
    meter = Meter(count, per_byte, with_parts=True, budget=request.max_tokens)
    writer, db = StepWriter(FORMATS[request.format], meter), services.db
    retrieval = Retrieval(services, request, shares, meter)
    pinned, heavy = retrieval.pinned, budget > HEAVY_BUDGET

    instructions = request.instructions if request.instructions.strip() else ""
    fixed_cost = meter.text(instructions) + FRAME_TOKENS + 1 if instructions else 0
    opening = [writer.plain("user", _OPENING)] if writer.format.strict_roles else []
    room = budget - fixed_cost
    await retrieval.find_pinned(request.max_tokens - fixed_cost)
    head, summary_keys = await read_head(db, session) or (None, [])
    first, last = (head.base + 1, head.base + head.last_id) if head else (1, 0)
    async with aclosing(message_groups(db, session, first, last)) as groups:
        history = head and PromptHistory(
            db, session, head, summary_keys, groups, writer, retrieval.zone, media_bytes
        )
        turn = await history.next_turn(room, newest=True) if history else None
        newest = _with_ends(turn.steps if turn else [], request.query, writer)
        question = _question_text(newest)
        if cost_of(newest) > room:
            excerpter = Excerpter(f"{request.query} {question[:2000]}")
            reserved = min(
                pinned.full_cost and pinned.full_cost + FRAME_TOKENS + 2, room // PINNED_PARTS
            )
            cut = await off_loop_if(heavy, squeeze, newest, room - reserved, excerpter)
            if not (newest := cut or squeeze(newest, room, excerpter) or []):
                needed = "the instructions, the newest question and the newest step"
                raise too_small(request.max_tokens, needed)
        room -= cost_of(newest)
        await pinned.grow(room - FRAME_TOKENS - 2)
        pinned_cost = pinned.cost and pinned.cost + (1 if instructions else FRAME_TOKENS + 2)
        room -= pinned_cost

        earlier: list[Step] = []
        if history and turn and shares["history"]:
            fraction = shares["history"] / sum(shares.values())
            share = int((request.max_tokens - fixed_cost - pinned_cost) * fraction)
            spare = int((room - cost_of(opening)) * max(fraction, 1 - _LEAST_RECALLED_SHARE))
            earlier = await history.before_newest(turn, share, min(share, spare))
    spoken = (step for step in earlier + newest if step.role != "system")
    steps = earlier + newest if next(spoken).role != "assistant" else opening + earlier + newest
    make_call_ids_unique(steps)
    room -= cost_of(steps) - cost_of(newest)

    base = head.base if head else 0
    whole = [entry for entry in _entries(steps) if not entry.truncated]
    shown: Shown = {*(base + e.id for e in whole), *(fold(e.content) for e in whole)}
    keys = [base + entry.id for entry in _entries(newest)]
    room -= meter.text(mark_as_recalled(retrieval.today + SEPARATOR) + SEPARATOR) + 2
    await retrieval.find(question, room, shown, keys, {})
    sections: dict[str, Section] = {"memories": retrieval.memories, "related": retrieval.related}
    await share_out(sections, shares, room)
    retrieval.memories.widen(room_left(sections, room))
    retrieval.related.widen(room_left(sections, room))
    retrieval.note_accesses()
    summaries = history.summaries if history else []
    return await off_loop_if(heavy, _reply, instructions, retrieval, summaries, steps, writer)


def _with_ends(steps: list[Step], query: str, writer: StepWriter) -> list[Step]:
    """Gives the newest turn what a provider needs to answer it.

    A query that the session doesn't hold is the question, unless a stored message awaits an answer.
    """
    spoken = [step for step in steps if step.role != "system"]
    is_answered = not spoken or spoken[-1].pieces[-1].role == "assistant"
    if is_answered and query.strip() and fold(query) != fold(_question_text(steps)):
        steps = [*steps, writer.plain("user", query)]
        is_answered = False
    if newest_question(steps) is None:
        steps = [writer.plain("user", _OPENING), *steps]
    if is_answered and spoken and writer.format.strict_roles:
        closing = writer.plain("user", _CLOSING)
        steps = [*steps, Step("closing", closing.pieces)]
    return steps


def _question_text(steps: Sequence[Step]) -> str:
    question = newest_question(steps)
    entry = question and question.pieces[0].entry
    return entry.content if entry else ""


def _entries(steps: Sequence[Step]) -> list[Entry]:
    by_id = {p.entry.id: p.entry for step in steps for p in step.pieces if p.entry}
    return [by_id[own] for own in sorted(by_id)]


def _reply(
    instructions: str,
    retrieval: Retrieval,
    summaries: list[Entry],
    steps: list[Step],
    writer: StepWriter,
) -> api.AssembleContextResponse:
    reply, form = retrieval.reply(), writer.format
    reply.history.extend([*summaries, *(entry for entry in _entries(steps) if entry.content)])
    reply.text = to_markdown(instructions, retrieval, reply)

    if (recalled := retrieval.recalled_text()) and (question := newest_question(steps)):
        piece = question.pieces[0]
        form.put_first(piece.message, mark_as_recalled(retrieval.today + SEPARATOR + recalled))
        piece.measure()
    system = SEPARATOR.join(filter(None, (instructions, retrieval.pinned_text())))
    reply.token_count = cost_of(steps) + (writer.meter.text(system) + FRAME_TOKENS + 1) * bool(
        system
    )
    if form.strict_roles:
        stored = [step for step in steps if step.role == "system"]
        texts = [slot.holder[slot.key] for s in stored for p in s.pieces for slot in p.slots]
        system = SEPARATOR.join(filter(None, (system, *texts)))
        steps = [step for step in steps if step.role != "system"]
    prompt = form.prompt(system, [piece.message for step in steps for piece in step.pieces])
    reply.prompt_json = without_surrogates(dumps(prompt))
    return reply
