"""Chooses what to fold next. Each choice reads only a little, however long the session is."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from recalld_server.db.pool import Database
from recalld_server.sessions.entries import IN_SCOPE
from recalld_server.sessions.session import SessionHead, SessionRef
from recalld_server.sessions.summaries import ACTIVE_SUMMARIES

_FOLDABLE = f"""
SELECT t.key, (
    SELECT max(answer.key + 0) FROM entries answer
    WHERE answer.org_id = %(org)s AND answer.scope_id = %(scope)s AND answer.anchor = t.key
), t.slot FROM entries t
WHERE {IN_SCOPE} AND t.key > %(after)s AND t.key < %(summaries)s ORDER BY t.key LIMIT %(limit)s
"""
_SUMMARY_DEPTHS = f"""
SELECT t.key, t.depth, t.first_key {ACTIVE_SUMMARIES} AND t.first_key > %(after)s
ORDER BY t.first_key LIMIT %(limit)s
"""
_LOOK_AHEAD = 16


@dataclass(frozen=True, slots=True)
class Policy:
    threshold: int
    fresh_tail: int
    leaf_chunk: int
    condensed_chunk: int
    max_passes: int
    summarizer: str


async def possible_folds(
    db: Database, session: SessionRef, head: SessionHead, policy: Policy
) -> AsyncIterator[list[int]]:
    """The keys of each chunk that could be folded, the most fitting first."""
    async for keys in _leaves(db, session, head, policy):
        yield keys
    if run := await _oldest_run(db, session, head, policy.condensed_chunk):
        yield run


async def _leaves(
    db: Database, session: SessionRef, head: SessionHead, policy: Policy
) -> AsyncIterator[list[int]]:
    """The oldest messages, to the first place at or after `leaf_chunk` that parts no tool call
    from its results, and then to each later one. If the fresh tail comes first, to the last before.
    """
    last_slot = head.base + head.message_count - policy.fresh_tail
    params = {**session.params, **head.params, "limit": policy.leaf_chunk + _LOOK_AHEAD}
    keys: list[int] = []
    answered_by, short_cut, after = 0, 0, head.base + head.compacted_id
    while True:
        rows = await db.rows(_FOLDABLE, {**params, "after": after})
        foldable = [row for row in rows if row[2] <= last_slot]
        for after, last_answer, _ in foldable:
            keys.append(after)
            answered_by = max(answered_by, last_answer or 0)
            if answered_by <= after:
                short_cut = len(keys) if len(keys) < policy.leaf_chunk else 0
                if not short_cut:
                    yield keys[:]
        if len(foldable) < policy.leaf_chunk + _LOOK_AHEAD:
            break
    if short_cut and len(keys) >= policy.leaf_chunk:
        yield keys[:short_cut]


async def _oldest_run(
    db: Database, session: SessionRef, head: SessionHead, length: int
) -> list[int] | None:
    """Folding the oldest run first keeps what lies before the next one short."""
    params = {**session.params, **head.params, "limit": length * _LOOK_AHEAD}
    run: list[int] = []
    run_depth, after = 0, head.base
    while rows := await db.rows(_SUMMARY_DEPTHS, {**params, "after": after}):
        for key, depth, _ in rows:
            run, run_depth = [*run, key] if depth == run_depth else [key], depth
            if len(run) == length:
                return run
        after = rows[-1][2]
    return None
