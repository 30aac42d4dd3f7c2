"""Finds the tool calls and results that must be quoted together with a message."""

from recalld_server.db.pool import Database
from recalld_server.sessions.entries import IN_SCOPE
from recalld_server.sessions.session import NO_CALL, SessionRef

# How many ids a call and its result may lie from the message.
_REACH = 256
_MAX_MESSAGES = 32

_NEARBY = f"""
SELECT t.key, t.anchor FROM entries t
WHERE {IN_SCOPE} AND t.key BETWEEN %(key)s - {_REACH} AND %(key)s + {_REACH}
AND (t.anchor <> {NO_CALL} OR t.calls IS NOT NULL AND t.anchor IS NULL)
"""


async def exchange_around(db: Database, session: SessionRef, key: int) -> list[int]:
    """The keys, in order. Empty for a call without a result, or an exchange too large to quote."""
    nearby: dict[int, int | None] = dict(await db.rows(_NEARBY, {**session.params, "key": key}))
    # A result names only the earliest call that it answers, so ties that overlap go together.
    first = last = 0
    for call, result in sorted((call, result) for result, call in nearby.items() if call):
        if call > last:
            if last >= key:
                break
            first = call
        last = max(last, result)
    if not key - _REACH <= first <= key <= last:
        return []
    keys = {own for pair in nearby.items() for own in pair if own and first <= own <= last}
    return sorted(keys) if len(keys) <= _MAX_MESSAGES else []
