"""For `explain`: each hit that was ranked for a context, and what became of it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from recalld.v1 import context_pb2 as api
from recalld.v1.common_pb2 import Entry
from recalld.v1.memory_pb2 import Memory
from recalld_server.background import run_by_size
from recalld_server.context.hits import HitId, Hits, id_of
from recalld_server.context.sections import Candidate, Shown
from recalld_server.db.connection import Row
from recalld_server.memories.rows import fill_memory
from recalld_server.messages.speakers import text_of
from recalld_server.profile.naming import ShownKey, fold, memory_key
from recalld_server.profile.withheld import Withheld
from recalld_server.search.engine import SearchEngine
from recalld_server.search.ranking.ranker import Ranked
from recalld_server.sessions.entries import fill_entry
from recalld_server.text.secrets.masking import masked

_START_CHARS = 120
# For the memories, and again for the messages. The rest of a reply leaves 512 KiB of 4 MiB.
_MAX_BYTES = 224 * 1024

# A row's source, its key among what is shown, and its text, which is None if it is withheld.
Described = tuple[api.PromptSource, ShownKey, str | None]


@dataclass(frozen=True, slots=True)
class Weighed:
    """A hit whose outcome is not known until the context is complete."""

    considered: api.Considered
    key: ShownKey
    # It is a repeat if all of these are shown.
    alike: Shown
    bears: bool
    is_withheld: bool


def memory_source(memory: Memory) -> api.PromptSource:
    return api.PromptSource(
        memory_id=memory.id, store_id=memory.store_id, org_wide=not memory.user_id
    )


def message_source(message: Entry) -> api.PromptSource:
    return api.PromptSource(session_id=message.session_id, entry_id=message.id)


def name_of_source(source: api.PromptSource) -> tuple[str, bool, str, str, int]:
    return source.store_id, source.org_wide, source.memory_id, source.session_id, source.entry_id


def describe_memory(_: int, row: Row) -> Described:
    fill_memory(memory := Memory(), row)
    return memory_source(memory), memory_key(memory), memory.content


def describe_message(withheld: Withheld, into_session: str, key: int, row: Row) -> Described:
    fill_entry(entry := Entry(), row[0], key, row[1], row[2])
    entry.content = text_of(entry)
    is_quotable = withheld.quotable(entry, into_session)
    text = masked(entry.content or entry.tool_output) if is_quotable else None
    return message_source(entry), key, text


async def weigh(
    engine: SearchEngine,
    hits: Hits,
    candidates: Sequence[Candidate[Any]],
    describe: Callable[[int, Row], Described],
) -> list[Weighed]:
    """Best first. If they are too many for a reply, those below the cut are the first to go."""
    bearing = set(map(id_of, hits.bearing + hits.passed_over))
    lines = {key: candidate for candidate in candidates for key in candidate.keys}
    ranked = sorted(hits.ranking.hits, key=lambda hit: id_of(hit) not in bearing)
    weighed, size = [], 0
    async for batch in engine.fetch(hits.selection, hits.ranking, ranked):
        for hit, row in batch.hits:
            described = await run_by_size(len(row[0]), describe, hit.key, row)
            weighed.append(own := _weighed(hit, described, lines, bearing))
            if (size := size + own.considered.ByteSize()) > _MAX_BYTES:
                return _best_first(weighed)
    return _best_first(weighed)


def _best_first(weighed: list[Weighed]) -> list[Weighed]:
    return sorted(weighed, key=lambda own: -own.considered.score)


def _weighed(
    hit: Ranked,
    described: Described,
    lines: Mapping[ShownKey, Candidate[Any]],
    bearing: set[HitId],
) -> Weighed:
    source, key, text = described
    is_withheld, text = text is None, text or ""
    source.text, line = text[:_START_CHARS], lines.get(key)
    considered = api.Considered(
        source=source,
        score=hit.score,
        relevance=hit.relevance,
        token_count=line.cost if line else 0,
    )
    for name, value in hit.parts.items():
        if value:
            considered.score_parts.add(name=name, value=value)
    alike: Shown = set(line.alike) if line else {fold(text)}
    return Weighed(considered, key, alike, id_of(hit) in bearing, is_withheld)


def with_outcomes(
    weighed: Sequence[Weighed],
    window: Shown,
    recalled: Shown,
    is_shown: Callable[[api.PromptSource], bool] | None,
) -> list[api.Considered]:
    for own in weighed:
        if is_shown(own.considered.source) if is_shown else own.key in recalled:
            outcome = api.OUTCOME_SHOWN
        elif own.key in window:
            outcome = api.OUTCOME_IN_WINDOW
        elif own.is_withheld:
            outcome = api.OUTCOME_WITHHELD
        elif not own.bears:
            outcome = api.OUTCOME_BELOW_CUT
        elif own.key not in recalled and own.alike <= window | recalled:
            outcome = api.OUTCOME_REPEAT
        else:
            outcome = api.OUTCOME_NO_ROOM
        own.considered.outcome = outcome
    return [own.considered for own in weighed]


def settle_outcomes(reply: api.AssembleContextResponse, hits: Iterable[api.Considered]) -> None:
    """Whatever the reply shows is in the context, even if its own search left it out."""
    sources = [memory_source(part.memory) for part in reply.memories]
    sources += map(message_source, [*reply.related, *reply.history])
    said = (line.source for line in reply.profile if not line.memory_id)
    sources += (api.PromptSource(session_id=own.session_id, entry_id=own.entry_id) for own in said)
    names = set(map(name_of_source, sources))
    # The profile names a memory by its id alone, and has only the user's own.
    known = {line.memory_id for line in reply.profile} - {""}
    for hit in hits:
        source, is_reached = hit.source, hit.outcome != api.OUTCOME_OUT_OF_SCOPE
        in_profile = source.memory_id in known and is_reached and not source.org_wide
        if hit.outcome != api.OUTCOME_SHOWN and (in_profile or name_of_source(source) in names):
            hit.outcome = api.OUTCOME_IN_WINDOW
