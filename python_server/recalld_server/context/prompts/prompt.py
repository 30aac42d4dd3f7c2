"""AssembleContext with a format, and GetWindow."""

from dataclasses import replace
from datetime import UTC

from recalld.v1 import context_pb2 as api
from recalld_server.background import off_loop
from recalld_server.context.prompts.cache import WindowCache
from recalld_server.context.prompts.draft import Draft
from recalld_server.context.prompts.extend import extend
from recalld_server.context.prompts.lines import Lines
from recalld_server.context.prompts.notes import Notes
from recalld_server.context.prompts.plan import Plan, Saved, fingerprint
from recalld_server.context.prompts.pricing import Pricer
from recalld_server.context.prompts.rebuild import rebuild
from recalld_server.context.prompts.replies import context_reply, window_reply
from recalld_server.context.prompts.steps import StepReader, entry_id_of, key_of
from recalld_server.context.prompts.transcript import Transcript
from recalld_server.context.prompts.window import Window
from recalld_server.context.retrieval import Retrieval, Services
from recalld_server.memories.apps import shown_in
from recalld_server.memories.filters import read_filter
from recalld_server.memories.reach import Reach
from recalld_server.messages.codecs import PROMPT_CODECS
from recalld_server.messages.codecs.parts import Parts
from recalld_server.providers.tokens import TokenCounter
from recalld_server.requests.caller import Caller
from recalld_server.requests.clock import read_clock
from recalld_server.sessions.session import SessionRef


async def assemble_prompt(
    cache: WindowCache,
    services: Services,
    request: api.AssembleContextRequest,
    session: SessionRef,
    reach: Reach,
    shares: dict[str, float],
    count: TokenCounter,
    budget: int,
) -> api.AssembleContextResponse:
    db, reader = services.db, _reader(services, request, count)
    budget = min(budget, reader.pricer.most_tokens)
    memory_filter = await read_filter(request.filter, services.settings)
    memory_filter = shown_in(request.session.app_name, memory_filter)
    retrieval = Retrieval(services, request, reach, memory_filter, shares, reader.pricer.meter)
    saved = await Saved.load(db, session)
    settings = _settings(request, reach, shares, services.settings.tokenizer)
    cached = cache.take(session, saved.messages_version if saved else None, settings)
    transcript = Transcript(db, session, saved.head, budget, cached.summarized) if saved else None
    notes = Notes(request, retrieval, saved.head.base if saved else 0)
    draft = Draft(
        request, shares, budget, reader, notes, transcript, bool(saved and saved.is_unsure)
    )
    withheld = (await retrieval.known()).withheld
    lines = Lines(db, session, reach, withheld, retrieval.zone, memory_filter)
    instructions = request.instructions if request.instructions.strip() else ""
    reader.read, lines.earlier = cached.entries, cached.written
    last, old = saved and saved.plan, None

    reason: int = api.REBUILD_REASON_REMOVED if saved and saved.revision else api.REBUILD_REASON_NEW
    if saved and last:
        changed = [own for own, value in settings.items() if last.settings[own] != value]
        reason = api.REBUILD_REASON_SCOPE
        if reason not in changed:
            old = Window(last, reader, lines, instructions)
            is_whole = await lines.read(last.lines) and bool(saved.summary) == bool(last.summarized)
            reason = next(iter(changed), 0) if is_whole else api.REBUILD_REASON_REMOVED
        if not reason:
            costs = {sent.fingerprint: sent.cost for sent in last.sent}
            plan = replace(last, notes=list(last.notes))
            window = Window(plan, reader, lines, instructions, summary=saved.summary, costs=costs)
            reason = await extend(draft, window, last)
    if reason:
        plan = Plan(
            request.format,
            request.max_tokens,
            request.time_zone,
            request.include_large_payloads,
            settings,
            reason,
            draft.last_id,
            reach.choice,
        )
        window = Window(plan, reader, lines, instructions)
        await rebuild(draft, window, old)

    reply = await draft.off_loop(context_reply, window, request, retrieval)
    if last and not (reason or draft.is_requeried or plan.starts_with(last)):
        reason = api.REBUILD_REASON_DIVERGED
    elif last and (plan.sent, plan.settings) == (last.sent, last.settings):
        reason = api.REBUILD_REASON_UNSPECIFIED
    reply.rebuilt = reason  # type: ignore[assignment]
    if request.explain:
        await retrieval.explain(reply)
    if reply.token_count <= request.max_tokens:
        retrieval.note_accesses()
        if saved and not request.preview:
            await saved.replace(
                db, session, plan, window.summary, is_unsure=_is_unsure(saved, window)
            )
    if saved:
        written = {line: own for line in plan.lines if (own := lines.written.get(line))}
        cache.put(session, replace(cached, entries=reader.read, written=written))
    return reply


async def get_window(
    services: Services, request: api.GetWindowRequest, caller: Caller, count: TokenCounter
) -> api.GetWindowResponse:
    db, session = services.db, SessionRef.of(request.session)
    if not (saved := await Saved.load(db, session)) or not (plan := saved.plan):
        return api.GetWindowResponse()
    asked = api.AssembleContextRequest(
        format=plan.format,  # type: ignore[arg-type]
        max_tokens=plan.max_tokens,
        time_zone=plan.time_zone,
        include_large_payloads=plan.has_large_payloads,
    )
    reader = _reader(services, asked, count)
    withheld = (await services.profiles.cache.current(session.scope)).withheld
    named = request.session
    reach = Reach(
        named.org_id, named.user_id, *plan.stores, is_bound=bool(caller.user_id), as_member=True
    )
    zone = read_clock(asked).tzinfo or UTC
    lines = Lines(db, session, reach, withheld, zone, shown_in(named.app_name))
    await lines.read(plan.lines)
    costs = {sent.fingerprint: sent.cost for sent in plan.sent}
    window = Window(plan, reader, lines, "", summary=saved.summary, costs=costs)
    stored = await Transcript(db, session, saved.head, 0).named(set(map(entry_id_of, plan.pieces)))
    window.show(await off_loop(reader.steps, stored))
    if any(sent.kind == api.PROMPT_MESSAGE_KIND_QUERY for sent in plan.sent):
        query = reader.plain(key_of(plan.through + 1), "", api.PROMPT_MESSAGE_KIND_QUERY)
        window.steps.append(query)
    return await off_loop(window_reply, window, request)


def _reader(
    services: Services, request: api.AssembleContextRequest, count: TokenCounter
) -> StepReader:
    pricer = Pricer(request, count if services.settings.tokenizer else None)
    return StepReader(PROMPT_CODECS.get(request.format) or Parts(), pricer)


def _settings(
    request: api.AssembleContextRequest, reach: Reach, shares: dict[str, float], tokenizer: str
) -> dict[int, str]:
    memory_filter = request.filter.SerializeToString(deterministic=True)
    return {
        api.REBUILD_REASON_FORMAT: fingerprint(request.format),
        api.REBUILD_REASON_BUDGET: fingerprint(
            request.max_tokens, request.include_large_payloads, tokenizer
        ),
        api.REBUILD_REASON_INSTRUCTIONS: fingerprint(request.instructions, request.tools_version),
        api.REBUILD_REASON_SCOPE: fingerprint(
            reach.choice,
            memory_filter,
            shares,
            request.time_zone or "UTC",
            request.exclude_other_sessions,
        ),
    }


def _is_unsure(saved: Saved, window: Window) -> bool:
    """Whether a different prompt, which was handed out before this one, may still be answered."""
    if not (last := saved.plan):
        return saved.revision > 0
    new = key_of(last.through + 1)
    pieces = (piece for step in window.steps if step.role == "assistant" for piece in step.said)
    if any(piece.key >= new for piece in pieces):
        return False
    is_same = window.plan.sent == last.sent and window.plan.settings == last.settings
    return saved.is_unsure or not is_same
