"""What ties a message to an earlier one: a result to its call, and a reply to its reasoning."""

from collections.abc import Collection

from recalld_server.db.connection import Params
from recalld_server.db.pool import Transaction
from recalld_server.db.values import array
from recalld_server.sessions.drafts import MessageDraft
from recalld_server.sessions.entries import IN_SCOPE
from recalld_server.sessions.session import NO_CALL, SessionHead, SessionRef

# How many of the model's items after reasoning are tied to it, each to the one before.
_MAX_FOLLOWERS = 16
# Most results answer one of so many of the newest messages that make calls.
_RECENT_CALLERS = 16

# This and the next look at the messages before the key `before`.
# It groups, because the planner may run a join as one scan for each call.
_FIND_CALLS = f"""
SELECT call, max(key) FROM (
    SELECT unnest(calls) AS call, key FROM (
        SELECT t.calls, t.key FROM entries t
        WHERE {IN_SCOPE} AND t.key > %(base)s AND t.key < %(before)s AND t.calls IS NOT NULL
        ORDER BY t.key DESC LIMIT %(callers)s::bigint
    ) callers
    UNION ALL SELECT unnest(%(calls)s::bigint[]), 0
) made_or_wanted GROUP BY call HAVING min(key) = 0 AND max(key) > 0
"""
LAST_MESSAGE = f"""
SELECT CASE role WHEN 'assistant' THEN key WHEN 'tool' THEN nullif(anchor, {NO_CALL}) END,
    key, followers_left
FROM entries t WHERE {IN_SCOPE} AND t.key > %(base)s AND t.key < %(before)s
ORDER BY t.key DESC LIMIT 1
"""
# The key after a turn's last is found from the next turn, so that each message is read once.
_COUNT_REACH = f"""
UPDATE turns turn SET reaches_back = coalesce((
    SELECT max(turn.key - (
        SELECT turn_key FROM entries
        WHERE org_id = %(org)s AND scope_id = %(scope)s AND key = t.anchor
    )) FROM entries t
    WHERE {IN_SCOPE} AND t.anchor + 0 <> {NO_CALL}
    AND t.key >= turn.first_key AND t.key < coalesce((
        SELECT first_key FROM turns
        WHERE org_id = %(org)s AND scope_id = %(scope)s AND key = turn.key + 1
    ), %(summaries)s)
), 0)
WHERE turn.org_id = %(org)s AND turn.scope_id = %(scope)s
AND turn.key > %(base)s AND turn.key >= %(from_turn)s AND turn.key < %(end)s
"""


async def find_calls(
    transaction: Transaction, bounds: Params, calls: Collection[int]
) -> dict[int, int]:
    """For each call that was made, the key of the newest message that made it."""
    found: dict[int, int] = {}
    for callers in (_RECENT_CALLERS, None):
        if missing := [call for call in calls if call not in found]:
            params = {**bounds, "calls": array(missing), "callers": callers}
            found.update(await transaction.rows(_FIND_CALLS, params))
    return found


def followers_left(draft: MessageDraft, before: int | None) -> int | None:
    """From the same of the message before. None if it is not reasoning and doesn't follow any."""
    if draft.leads_next:
        return _MAX_FOLLOWERS
    if not (before and draft.can_follow_reasoning):
        return None
    return 0 if draft.ends_reply else before - 1


async def update_reaches_back(
    transaction: Transaction, session: SessionRef, head: SessionHead, from_turn: int
) -> None:
    """Sets `reaches_back` of the turns from that key on."""
    await transaction.rows(_COUNT_REACH, {**session.params, **head.params, "from_turn": from_turn})
