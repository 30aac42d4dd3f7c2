"""Reading entries, in pages of bounded size."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from functools import cache

from recalld.v1.common_pb2 import Entry
from recalld_server.db.connection import Row
from recalld_server.db.pages import PAGE_ROWS, is_cut, within_page
from recalld_server.db.pool import Executor
from recalld_server.db.values import array
from recalld_server.sessions.session import SessionRef, entry_id

IN_SCOPE = "t.org_id = %(org)s AND t.scope_id = %(scope)s"
_COLUMNS = """t.body, t.key, t.anchor, turn.id, turn.invocation_id, turn.first_key,
    turn.reaches_back"""
_WITH_TURN = """LEFT JOIN LATERAL (
    SELECT * FROM turns WHERE org_id = %(org)s AND scope_id = %(scope)s AND key = t.turn_key
    OFFSET 0
) turn ON true"""

_BY_KEY = within_page(
    f"""SELECT {_COLUMNS}, w.place FROM unnest(%(keys)s::bigint[]) WITH ORDINALITY w (key, place)
    CROSS JOIN LATERAL (SELECT * FROM entries t WHERE {IN_SCOPE} AND t.key = w.key OFFSET 0) t
    {_WITH_TURN}""",
    "place",
)


@cache
def _range_sql(direction: str) -> str:
    return within_page(
        f"""SELECT {_COLUMNS} FROM (
            SELECT * FROM entries t WHERE {IN_SCOPE} AND t.key BETWEEN %(first)s AND %(last)s
            ORDER BY t.key {direction} LIMIT %(limit)s
        ) t {_WITH_TURN}""",
        f"key {direction}",
    )


@dataclass(slots=True)
class Stored:
    entry: Entry
    key: int
    anchor: int | None
    # Of a message's turn.
    invocation_id: str
    opens_turn: bool
    reaches_back: int


def fill_entry(entry: Entry, body: bytes, key: int, session_id: str, turn_id: str | None) -> None:
    entry.MergeFromString(body)
    entry.id = entry_id(key)
    entry.session_id = session_id
    entry.turn_id = turn_id or ""


def _to_stored(session: SessionRef, row: Row) -> Stored:
    body, key, anchor, turn_id, invocation_id, turn_first_key, reaches_back = row[:7]
    entry = Entry()
    fill_entry(entry, body, key, session.id, turn_id)
    return Stored(entry, key, anchor, invocation_id or "", key == turn_first_key, reaches_back or 0)


async def pages_between(
    db: Executor,
    session: SessionRef,
    first: int,
    last: int,
    *,
    newest_first: bool = False,
    first_page_rows: int = PAGE_ROWS,
) -> AsyncIterator[list[Stored]]:
    """The entries with keys from `first` to `last`. No connection is held between pages."""
    sql, limit = _range_sql("DESC" if newest_first else "ASC"), first_page_rows
    while first <= last:
        rows = await db.rows(sql, {**session.params, "first": first, "last": last, "limit": limit})
        if rows:
            yield [_to_stored(session, row) for row in rows]
        if len(rows) < limit and not is_cut(rows):
            return
        first, last = (first, rows[-1][1] - 1) if newest_first else (rows[-1][1] + 1, last)
        limit = PAGE_ROWS


async def pages_of(
    db: Executor, session: SessionRef, keys: Sequence[int]
) -> AsyncIterator[list[Stored]]:
    """The entries with these keys that still exist, in the keys' order."""
    done = 0
    while asked := keys[done : done + PAGE_ROWS]:
        rows = await db.rows(_BY_KEY, {**session.params, "keys": array(asked)})
        if rows:
            yield [_to_stored(session, row) for row in rows]
        done += rows[-1][-2] if is_cut(rows) else len(asked)


def without_payload(entry: Entry) -> Entry:
    if not entry.payload_json:
        return entry
    entry.ClearField("payload_json")
    # A message keeps the memory of a cleared field until it is copied.
    return Entry.FromString(entry.SerializeToString())


async def read_texts(pages: AsyncIterator[list[Stored]]) -> list[Stored]:
    """All of the pages at once, without payloads."""
    entries = []
    async for page in pages:
        for stored in page:
            stored.entry = without_payload(stored.entry)
        entries += page
    return entries
