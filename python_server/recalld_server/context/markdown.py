"""An assembled context as Markdown: all of its sections share one budget."""

from contextlib import aclosing
from functools import cache

from recalld.v1 import context_pb2 as api
from recalld.v1.common_pb2 import Entry
from recalld_server.background import run_by_size
from recalld_server.context.active import active_groups
from recalld_server.context.history import History, shown_by
from recalld_server.context.memory_lines import newest_first
from recalld_server.context.profile import to_api
from recalld_server.context.question import Kind, among_speakers
from recalld_server.context.quotes import in_order, quote_lines
from recalld_server.context.reads import MAX_REPLY_BYTES
from recalld_server.context.retrieval import Retrieval, Services
from recalld_server.context.sections import Section, room_left, share_once, share_out
from recalld_server.db.pool import Database
from recalld_server.errors import CallError, invalid
from recalld_server.memories.apps import shown_in
from recalld_server.memories.filters import read_filter
from recalld_server.memories.reach import Reach
from recalld_server.profile.naming import fold
from recalld_server.providers.tokens import CHARS_PER_TOKEN, TokenCounter
from recalld_server.sessions.entries import NO_LARGE_PAYLOAD, pages_of, read_texts
from recalld_server.sessions.rendering import SEPARATOR, Meter, render
from recalld_server.sessions.session import SESSION_KEYS, SessionRef
from recalld_server.summaries.summarizers.deterministic import without_quotes_from
from recalld_server.text.excerpts import Excerpter

# A newest turn that must be cut anyway leaves pinned memories one part in this many of the room.
PINNED_PARTS = 4
# How many messages are read for a question that needs those before it.
_SPOKEN = 8


def too_small(max_tokens: int, needed_for: str) -> CallError:
    return invalid("max_tokens", f"must leave room for {needed_for}", max_tokens)


async def assemble_markdown(
    services: Services,
    request: api.AssembleContextRequest,
    session: SessionRef,
    reach: Reach,
    shares: dict[str, float],
    count: TokenCounter,
    budget: int,
) -> api.AssembleContextResponse:
    # The reply holds everything twice: as text, and as parts.
    per_byte = 2 * request.max_tokens / MAX_REPLY_BYTES
    meter = Meter(cache(count), per_byte, per_byte, budget=request.max_tokens)
    memory_filter = await read_filter(request.filter, services.settings)
    memory_filter = shown_in(request.session.app_name, memory_filter)
    retrieval = Retrieval(services, request, reach, memory_filter, shares, meter)
    pinned, memories, related = retrieval.pinned, retrieval.memories, retrieval.related
    if (
        request.instructions
        and (budget := budget - meter.text(request.instructions + SEPARATOR)) < 0
    ):
        raise too_small(request.max_tokens, "the instructions")
    await retrieval.find_pinned(budget)
    today_cost = meter.text(retrieval.today + SEPARATOR)
    async with aclosing(active_groups(services.db, session, meter, NO_LARGE_PAYLOAD)) as groups:
        history = History(
            services.db,
            session,
            meter,
            retrieval.zone,
            groups,
            outranks=[memories, related],
            mask_secrets=request.mask_secrets,
        )
        reserved = min(pinned.full_cost and pinned.full_cost + today_cost, budget // PINNED_PARTS)
        await history.take_newest_turn(budget, reserved, request.query)
        await pinned.grow(budget - history.cost - today_cost)
        budget -= pinned.cost
        newest = [item.key for item in history.items + history.opening]
        room, shown = budget - history.cost - today_cost, shown_by(history.items)
        question = await retrieval.read(history.question)
        if history.items and retrieval.needs_earlier(question, history.question):
            # A query that the session doesn't hold comes after its newest turn.
            is_held = fold(request.query.strip() or history.question) == fold(history.question)
            end = history.opening[0].key if is_held and history.opening else max(newest) + 1
            earlier = await _spoken_before(services.db, session, end)
            question = await retrieval.with_earlier(question, earlier)
        profile = retrieval.profile
        await retrieval.find_profile(room, shown)
        room -= profile.cost(profile.fixed)
        question = among_speakers(question, profile.chooser.speakers)
        await retrieval.find_lines(question, room, shown)
        # A line is one sentence, and a hit may show its whole message. So half of the lines'
        # cost is kept out of the shares, and they take what the shares and the successors leave.
        lines, profile.added = profile.added, []
        room -= profile.cost(lines) // 2
        await retrieval.find_memories(question, room, shown)
        # The question of a long turn may have been compacted. It comes before any hit.
        await retrieval.find_related(question, room, shown, newest, history.opening)
        if pinned.chosen or profile.chosen or lines or retrieval.has_candidates:
            budget -= today_cost
        sections: dict[str, Section] = {
            "history": history,
            "memories": memories,
            "related": related,
        }

        def left() -> int:
            return room_left(sections, budget) - profile.cost(profile.chosen)

        def settle_profile() -> None:
            profile.drop_repeats(said := shown_by(history.items))
            retrieval.add_successors(left(), said)

        if lines:
            await share_once(sections, shares, room)
            if question.kind == Kind.ABOUT_THE_PAST:
                # Hits answer it better than lines do, so they get what the shares leave first.
                hits: dict[str, Section] = {"memories": memories, "related": related}
                await share_out(hits, shares, room - history.cost)
            settle_profile()
            retrieval.add_lines(lines, left(), shown_by(history.items))
        await share_out(sections, shares, budget - profile.cost(profile.chosen))
        settle_profile()
        if shares["history"]:
            await history.open_summaries(left())
            await history.end_with_excerpt(left(), Excerpter(request.query))
    for section in (memories, related):
        await run_by_size(budget * CHARS_PER_TOKEN, section.widen, left())
    retrieval.note_accesses()

    def finish() -> api.AssembleContextResponse:
        reply = _recalled_parts(retrieval)
        for entry in (item.entry for item in history.items):
            if entry.depth:
                _drop_repeated_sentences(entry, reply, meter)
            reply.history.append(entry)
        texts = _recalled_texts(retrieval)
        reply.text = _to_markdown(request.instructions, retrieval.today, texts, reply)
        reply.token_count = meter.total(reply.text, [*reply.related, *reply.history])
        if request.explain:
            retrieval.window = shown_by(history.items)
            reply.considered.extend(retrieval.considered())
            reply.tokens_by_part.update(_tokens_by_part(request, texts, reply, meter))
        return reply

    reply = await run_by_size(budget * CHARS_PER_TOKEN, finish)
    if request.explain:
        await retrieval.explain(reply)
    return reply


async def _spoken_before(db: Database, session: SessionRef, end: int) -> list[Entry]:
    """The last messages before a key, without the steps of tools."""
    rows = await db.rows(
        """
        SELECT key FROM entries WHERE org_id = %(org)s AND scope_id = %(scope)s
        AND key > %(base)s AND key < %(end)s AND depth = 0 AND role <> 'tool' AND calls IS NULL
        AND has_tool_output IS NOT TRUE ORDER BY key DESC LIMIT %(limit)s
        """,
        session.params | {"base": end - end % SESSION_KEYS, "end": end, "limit": _SPOKEN},
    )
    pages = pages_of(db, session, sorted(key for (key,) in rows), room=NO_LARGE_PAYLOAD)
    return [stored.entry for stored in await read_texts(pages)]


def _tokens_by_part(
    request: api.AssembleContextRequest,
    texts: dict[str, str],
    reply: api.AssembleContextResponse,
    meter: Meter,
) -> dict[str, int]:
    """They add up to the reply's count. The date and the history's title are "other"."""
    summaries = [entry for entry in reply.history if entry.depth]
    messages = [entry for entry in reply.history if not entry.depth]
    parts = {
        "instructions": meter.count(request.instructions),
        "pinned": meter.count(texts["pinned"]),
        "profile": meter.count(texts["profile"]),
        "summary": meter.total(render(summaries), summaries),
        "history": meter.total(render(messages), messages),
        "memories": meter.count(texts["memories"]),
        "related": meter.total(texts["related"], reply.related),
    }
    parts["other"] = reply.token_count - sum(parts.values())
    if parts["other"] < 0:
        # Each part was rounded up.
        parts[max(parts, key=parts.__getitem__)] += parts.pop("other")
    return {name: tokens for name, tokens in parts.items() if tokens}


def _recalled_parts(retrieval: Retrieval) -> api.AssembleContextResponse:
    memories = [*newest_first(retrieval.pinned.chosen), *retrieval.memories.relevant]
    return api.AssembleContextResponse(
        memories=[part for candidate in memories for part in candidate.parts.values()],
        related=[e for own in in_order(retrieval.related.relevant) for e in own.parts.values()],
        profile=map(to_api, retrieval.profile.chosen),
        degraded=retrieval.degraded,
        pinned_omitted=retrieval.pinned_omitted,
    )


def _recalled_texts(retrieval: Retrieval) -> dict[str, str]:
    """By part, in the order of the text."""
    pinned, memories, related = retrieval.pinned, retrieval.memories, retrieval.related
    return {
        "pinned": _block(pinned.title, [own.text for own in newest_first(pinned.chosen)]),
        "profile": retrieval.profile.text(),
        "memories": _block(memories.title, [own.text for own in newest_first(memories.chosen)]),
        "related": _block(related.title, quote_lines(in_order(related.chosen))),
    }


def _block(title: str, lines: list[str]) -> str:
    return "\n".join([title, *lines]) if lines else ""


def _to_markdown(
    instructions: str, today: str, texts: dict[str, str], reply: api.AssembleContextResponse
) -> str:
    blocks = [instructions, today if any(texts.values()) else "", *texts.values()]
    blocks += [History.title, render(reply.history)] if reply.history else []
    return SEPARATOR.join(filter(None, blocks))


def _drop_repeated_sentences(
    summary: Entry, reply: api.AssembleContextResponse, meter: Meter
) -> None:
    """Takes out what the summary quotes from a message under it, or says exactly as a part does."""
    under = range(summary.summary.first_message_id, summary.summary.last_message_id + 1)
    content = summary.content
    texts = [part.memory.content for part in reply.memories if part.memory.content in content]
    texts += [
        entry.content
        for entry in reply.related
        if (entry.session_id == summary.session_id and entry.id in under)
        or entry.content in content
    ]
    if texts and (rest := without_quotes_from(content, texts)) != content:
        # With nothing left to say it still marks its place, and its id can be expanded.
        summary.content, summary.truncated = rest or "…", True
        summary.token_count = meter.count(summary.content)
