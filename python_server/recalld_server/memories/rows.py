"""Memories to and from their table."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from recalld.v1.memory_pb2 import Memory
from recalld_server.db.connection import Row
from recalld_server.db.derived import DERIVED_VERSION, MASKED_SINCE
from recalld_server.db.pool import Executor, Transaction
from recalld_server.db.records import record_params, records_sql
from recalld_server.db.scopes import UNCHANGED, ScopeRef
from recalld_server.db.values import array, digest, json_time, micros, to_json
from recalld_server.db.vectors import (
    VECTOR_COLUMNS,
    VECTOR_FIELDS,
    VECTOR_VALUES,
)
from recalld_server.events.actions import Action
from recalld_server.events.recording import memory_events, record_memories, record_sql
from recalld_server.memories.drafts import Draft
from recalld_server.memories.marks import marks_left_by, save_marks
from recalld_server.memories.sources import source_locators
from recalld_server.memories.validity import FORGOTTEN
from recalld_server.providers.embedders.service import EMBEDDER_IS_CURRENT
from recalld_server.text.secrets.masking import masked

UNEXPIRED = "(t.expires_at > to_timestamp(%(now)s)) IS NOT FALSE"
EXPIRY_MICROS = micros("t.expires_at")
# What can change without a new revision, and so is not in the body.
VERSIONED_STATE = {
    "active": "t.active",
    "supersedes_id": "t.supersedes_id",
    "superseded_by_id": "t.superseded_by_id",
    "expiry": EXPIRY_MICROS,
    "valid_until": micros("t.valid_until"),
    "forgotten": FORGOTTEN,
    "unmasked": f"t.derived_version < {MASKED_SINCE}",
}
STATE_COLUMNS = f"""{", ".join(f"{sql} AS {name}" for name, sql in VERSIONED_STATE.items())}, (
    SELECT {micros("a.accessed_at")} FROM memory_accesses a
    WHERE a.org_id = %(org)s AND a.scope_id = t.scope_id AND a.key = t.key
) AS accessed_at"""

_FIELDS = {
    "locator": "uuid",
    "fingerprint": "uuid",
    "revision": "bigint",
    "created_at": "timestamptz",
    "updated_at": "timestamptz",
    "dated_at": "timestamptz",
    "expires_at": "timestamptz",
    "ttl_seconds": "float8",
    "active": "boolean",
    "kind": "smallint",
    "memory_type": "smallint",
    "importance": "smallint",
    "length": "integer",
    "id": "text",
    "supersedes_id": "text",
    "superseded_by_id": "text",
    "tags": "text[]",
    "path": "text[]",
    "metadata": "jsonb",
    "body": "bytea",
    "folded": "text",
    "terms": "bigint[]",
    "derived_version": "smallint",
    "pinned": "boolean",
    "source_locators": "uuid[]",
    "valid_until": "timestamptz",
    "forgotten": "boolean",
    "app_name": "text",
}
_WRITTEN = ["version", "embedder_epoch", *VECTOR_COLUMNS, *_FIELDS]


def _write_sql(guard: str, on_conflict: str) -> str:
    return f"""
WITH scope AS (
  UPDATE scopes SET version = version + %(count)s, size = size + %(growth)s, vacant = false
  WHERE org_id = %(org)s AND id = %(scope)s AND {EMBEDDER_IS_CURRENT} AND {guard}
  RETURNING version - %(count)s AS version, size
), written AS (
  INSERT INTO memories (org_id, scope_id, key, {", ".join(_WRITTEN)})
  SELECT %(org)s, %(scope)s, coalesce(r.key, scope.version + r.place), scope.version + r.place,
    %(embedder_number)s, {VECTOR_VALUES},
    {", ".join(f"r.{name}" for name in _FIELDS)}
  FROM scope, {records_sql(_FIELDS, f"place integer, key bigint, {VECTOR_FIELDS}")}
  {on_conflict}
), receipt AS (
  INSERT INTO receipts (org_id, id, body_hash, user_id, result)
  SELECT %(org)s, %(receipt)s::uuid, %(body_hash)s::uuid, %(user)s, %(result)s::bytea
  FROM scope WHERE %(receipt)s::uuid IS NOT NULL
), recorded AS ({record_sql(", scope")})
SELECT version, size FROM scope
"""


# For a transaction that holds the scope's lock.
WRITE = _write_sql(
    "true",
    "ON CONFLICT (org_id, scope_id, key) DO UPDATE SET "
    + ", ".join(f"{name} = excluded.{name}" for name in _WRITTEN),
)
# The same for rows whose text stays as it is, so that they keep their vectors.
WRITE_WITHOUT_VECTORS = f"""
WITH scope AS (
  UPDATE scopes SET version = version + %(count)s
  WHERE org_id = %(org)s AND id = %(scope)s RETURNING version - %(count)s AS version, size
), written AS (
  UPDATE memories t SET version = scope.version + r.place,
    {", ".join(f"{name} = r.{name}" for name in _FIELDS)}
  FROM scope, {records_sql(_FIELDS, "place integer, key bigint")}
  WHERE t.org_id = %(org)s AND t.scope_id = %(scope)s AND t.key = ANY(%(keys)s::bigint[])
  AND t.key = r.key
)
SELECT version, size FROM scope
"""
# A whole Remember in one statement. It writes nothing unless all is as the caller assumed.
# It is new by its id's locator, or without an id by its fingerprint.
WRITE_IF_NEW_BY = {
    column: _write_sql(
        f"""{UNCHANGED} AND size + %(growth)s <= (
    SELECT coalesce(nullif(max_memories, 0), %(default_cap)s) FROM stores
    WHERE org_id = %(org)s AND id = %(store)s AND (is_default OR %(store_was_named)s)
  ) AND NOT EXISTS (
    SELECT FROM memories WHERE org_id = %(org)s AND {column} = %(hash)s::uuid
  ) AND NOT EXISTS (SELECT FROM receipts WHERE org_id = %(org)s AND id = %(receipt)s::uuid)""",
        "",
    )
    for column in ("locator", "fingerprint")
}
NO_RECEIPT = {"receipt": None, "body_hash": None, "user": "", "result": None}


@dataclass(slots=True)
class Write:
    draft: Draft
    # The fields that the server sets, with the pin and the sources that the memory ends up with.
    stamp: Memory
    # The key of the row that it replaces.
    key: int | None = None

    @property
    def names(self) -> tuple[str, str]:
        """For its event."""
        return self.stamp.id, self.draft.memory.app_name


def dated_at(memory: Memory) -> Timestamp:
    """The date that a context shows, and that says which of two memories is the newer."""
    return memory.occurred_at if memory.HasField("occurred_at") else stated_at(memory)


def stated_at(memory: Memory) -> Timestamp:
    return memory.confirmed_at if memory.HasField("confirmed_at") else memory.updated_at


def stamped(draft: Draft, stamp: Memory) -> Memory:
    memory = Memory()
    memory.CopyFrom(draft.memory)
    memory.MergeFrom(stamp)
    if stamp.HasField("expires_at") and draft.memory.HasField("expires_at"):
        # Merging mixed the two times' seconds and nanoseconds.
        memory.expires_at.CopyFrom(draft.memory.expires_at)
        _move_expiry(memory, stamp.expires_at.ToMicroseconds())
    return memory


def _move_expiry(memory: Memory, expiry: int) -> None:
    """Only a renewal moves it. Until then, it keeps the nanoseconds that the column lacks."""
    if expiry != memory.expires_at.ToMicroseconds():
        memory.expires_at.FromMicroseconds(expiry)


def fingerprint(scope: ScopeRef, draft: Draft) -> str:
    return digest(scope.id, draft.likeness)


def write_bytes(write: Write) -> int:
    """About what it adds to a statement. Metadata counts many times: it is written as JSON."""
    draft = write.draft
    size = len(draft.likeness) + len(draft.document.folded) + draft.document.terms.nbytes
    if vectors := draft.vectors:
        size += 4 * vectors["embedding"].dimensions()
        size += sum(map(len, vectors.get("passage_bits", ())))
    return size + 4 * draft.memory.metadata.ByteSize()


def write_params(scope: ScopeRef, writes: Sequence[Write], embedder_number: int) -> dict[str, Any]:
    rows = [
        {"place": place, **_row(scope, write), **(write.draft.vectors or {})}
        for place, write in enumerate(writes, 1)
    ]
    names: dict[Action, list[tuple[str, str]]] = {}
    for write in writes:
        action = Action.MEMORY_CREATED if write.key is None else Action.MEMORY_UPDATED
        names.setdefault(action, []).append(write.names)
    events = [event for action in names for event in memory_events(action, scope, names[action])]
    return {
        **scope.params,
        "events": to_json(events),
        "count": len(rows),
        "embedder_number": embedder_number,
        **record_params(rows),
    }


def _row(scope: ScopeRef, write: Write) -> dict[str, Any]:
    draft, memory = write.draft, stamped(write.draft, write.stamp)
    created_at = json_time(memory.created_at)
    valid_until = json_time(memory.valid_until) if memory.HasField("valid_until") else None
    # Only their columns hold these two.
    memory.ClearField("valid_until")
    memory.ClearField("forgotten")
    return {
        "valid_until": valid_until,
        "forgotten": write.stamp.forgotten,
        "key": write.key,
        "locator": scope.locator(memory.id),
        "fingerprint": fingerprint(scope, draft),
        "revision": memory.revision,
        "created_at": created_at,
        "updated_at": json_time(memory.updated_at),
        "dated_at": json_time(memory.occurred_at) if memory.HasField("occurred_at") else created_at,
        "expires_at": json_time(memory.expires_at) if memory.HasField("expires_at") else None,
        "ttl_seconds": memory.ttl.ToNanoseconds() / 1e9 if memory.HasField("ttl") else None,
        "active": memory.active,
        "kind": memory.kind,
        "memory_type": memory.memory_type,
        "importance": memory.importance,
        "length": draft.document.length,
        "id": memory.id,
        "supersedes_id": memory.supersedes_id or None,
        "superseded_by_id": memory.superseded_by_id or None,
        "tags": list(memory.tags),
        "path": list(memory.path),
        "metadata": draft.metadata,
        "body": memory.SerializeToString(),
        "folded": draft.document.folded,
        "terms": draft.document.terms,
        "derived_version": DERIVED_VERSION,
        "pinned": memory.pinned,
        "app_name": memory.app_name,
        "source_locators": source_locators(scope, memory.sources) if memory.sources else None,
    }


def mask_if_extracted(memory: Memory, *, is_outdated: bool = False) -> None:
    """It may be from before masking. Deriving it again finds whose text a later revision has."""
    if memory.extracted and (memory.revision == 1 or is_outdated):
        memory.content = masked(memory.content)


def fill_memory(memory: Memory, row: Row) -> None:
    """From a row that starts with `body` and STATE_COLUMNS."""
    body, active, supersedes_id, superseded_by_id, expiry, valid_until, forgotten = row[:7]
    memory.MergeFromString(body)
    mask_if_extracted(memory, is_outdated=row[7])
    memory.active = active
    memory.supersedes_id = supersedes_id or ""
    memory.superseded_by_id = superseded_by_id or ""
    if expiry is not None:
        _move_expiry(memory, expiry)
    if valid_until is not None:
        memory.valid_until.FromMicroseconds(valid_until)
    memory.forgotten = forgotten
    if (accessed_at := row[8]) is not None:
        # Every hit of a recall comes through here, and FromMicroseconds is slower.
        accessed = memory.last_accessed_at
        accessed.seconds, accessed.nanos = divmod(accessed_at * 1000, 10**9)


def to_revision(row: Row) -> Memory:
    """From a row of `memory_revisions` that starts with its body and its two links."""
    memory = Memory()
    fill_memory(memory, (row[0], False, row[1], row[2], None, None, False, False, None))
    return memory


async def count_expired(db: Executor, scope: ScopeRef, now: float) -> int:
    """The expired memories that the scope's `size` still counts."""
    rows = await db.rows(
        "SELECT count(*) FROM memories WHERE org_id = %(org)s AND scope_id = %(scope)s"
        " AND active AND expires_at <= to_timestamp(%(now)s)",
        {**scope.params, "now": now},
    )
    return int(rows[0][0])


async def purge(
    transaction: Transaction, scope: ScopeRef, keys: Sequence[int], *, forget: bool = False
) -> None:
    """Deletes memories with their images and history. Hold the scope's lock.

    With `forget`, their sources are marked as those of forgotten memories.
    """
    if not keys:
        return
    marks = await marks_left_by(transaction, scope, keys, purged=forget)
    await save_marks(transaction, scope.org, marks)
    rows = await transaction.rows(
        "DELETE FROM memories WHERE org_id = %(org)s AND scope_id = %(scope)s"
        " AND key = ANY(%(keys)s::bigint[])"
        " RETURNING active, id, app_name, (expires_at <= to_timestamp(%(now)s)) IS TRUE",
        {**scope.params, "keys": array(keys), "now": time.time()},
    )
    for action, expired in ((Action.MEMORY_PURGED, False), (Action.MEMORY_EXPIRED, True)):
        await record_memories(transaction, action, scope, [r[1:3] for r in rows if r[3] == expired])
    await scope.record_deletions(
        transaction, [(key, key) for key in keys], growth=-sum(row[0] for row in rows)
    )
    await scope.update_vacancy(transaction)
