"""When a memory was true. An inactive memory is forgotten, or was true until some time, or both.

The functions that write need the scope's lock.
"""

from collections.abc import Sequence

from google.protobuf.timestamp_pb2 import Timestamp

from recalld.v1.memory_pb2 import Memory
from recalld_server.db.pool import Transaction
from recalld_server.db.scopes import ScopeRef
from recalld_server.db.values import json_time, to_json
from recalld_server.requests.checks import check_timestamp
from recalld_server.search.corpus import Condition

_IN_SCOPE = "t.org_id = %(org)s AND t.scope_id = %(scope)s"
# A server of schema 1 supersedes without setting the column, so the successor is looked up.
VALID_UNTIL = """CASE WHEN t.active THEN NULL
    WHEN t.valid_until IS NOT NULL OR t.superseded_by_id IS NULL THEN t.valid_until
    ELSE coalesce((
        SELECT min(successor.dated_at) FROM memories successor WHERE successor.org_id = %(org)s
        AND successor.scope_id = t.scope_id AND successor.id = t.superseded_by_id
    ), t.updated_at) END"""
FORGOTTEN = (
    "(NOT t.active AND (t.forgotten OR (t.superseded_by_id IS NULL AND t.valid_until IS NULL)))"
)

_END = f"""
UPDATE memories t SET active = false, superseded_by_id = %(by)s, version = %(version)s,
    valid_until = %(until)s::timestamptz, forgotten = {FORGOTTEN}
WHERE {_IN_SCOPE} AND t.key = %(key)s
"""
_FORGET = f"""
UPDATE memories t SET active = false, forgotten = true, version = %(version)s,
    valid_until = {VALID_UNTIL}
WHERE {_IN_SCOPE} AND t.key = %(key)s
"""
# The next two change only inactive rows. No index holds those, so they need no new version.
_FOLLOW = f"""
UPDATE memories t SET valid_until = r.until
FROM json_to_recordset(%(rows)s::json) r (id text, until timestamptz)
WHERE {_IN_SCOPE} AND t.superseded_by_id = r.id AND NOT t.active
"""
_FILL = f"""
UPDATE memories t SET valid_until = successor.dated_at FROM memories successor
WHERE {_IN_SCOPE} AND t.superseded_by_id IS NOT NULL AND t.valid_until IS NULL
AND successor.org_id = %(org)s AND successor.scope_id = %(scope)s
AND successor.id = t.superseded_by_id
"""


def valid_from(memory: Memory) -> Timestamp:
    return memory.occurred_at if memory.HasField("occurred_at") else memory.created_at


def add_as_of(condition: Condition, as_of: Timestamp) -> None:
    check_timestamp("as_of", as_of)
    condition.add(
        f"t.dated_at <= {{0}}::timestamptz AND (t.active OR {VALID_UNTIL} > {{0}}::timestamptz)",
        json_time(as_of),
    )


async def end_validity(
    transaction: Transaction,
    scope: ScopeRef,
    key: int,
    *,
    was_active: bool,
    until: Timestamp | None,
    by: str | None = None,
) -> None:
    """Deactivates a memory that was true until then. `by` is its successor's id, if it has one.

    Without `until`, it was true until that successor occurred.
    """
    end = None if until is None else json_time(until)
    version = await scope.advance(transaction, 1, growth=-was_active) + 1
    await transaction.rows(
        _END, {**scope.params, "key": key, "by": by, "until": end, "version": version}
    )


async def forget(transaction: Transaction, scope: ScopeRef, key: int, *, was_active: bool) -> None:
    version = await scope.advance(transaction, 1, growth=-was_active) + 1
    await transaction.rows(_FORGET, {**scope.params, "key": key, "version": version})


async def follow_successors(
    transaction: Transaction, scope: ScopeRef, successors: Sequence[Memory]
) -> None:
    """After a memory's time is corrected, those that it superseded end at the new time."""
    if rows := [{"id": each.id, "until": json_time(valid_from(each))} for each in successors]:
        await transaction.rows(_FOLLOW, {**scope.params, "rows": to_json(rows)})


async def fill_valid_until(transaction: Transaction, scope: ScopeRef) -> None:
    """Stores it for superseded memories that lack it, as those of an export of format 1 do."""
    await transaction.rows(_FILL, scope.params)
