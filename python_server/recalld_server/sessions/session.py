"""A session's row, and the keys of its entries."""

import time
from dataclasses import dataclass, fields
from datetime import datetime

from recalld.v1.common_pb2 import Session
from recalld_server.db.pool import Executor, Transaction
from recalld_server.db.scopes import ScopeRef
from recalld_server.requests.checks import check_identifier

SUMMARY_BIT = 1 << 31
MAX_ENTRY_ID = SUMMARY_BIT - 1
SESSION_KEYS = 1 << 32
# An entry's `anchor` when it answers a tool call that was never stored.
NO_CALL = 0


def entry_id(key: int) -> int:
    return key & MAX_ENTRY_ID


@dataclass(slots=True)
class SessionHead:
    base: int
    epoch: int
    last_id: int
    message_count: int
    summary_count: int
    turn_count: int
    compacted_id: int
    active_entries: int
    active_tokens: int
    created_at: datetime
    updated_at: datetime

    def summary_key(self, summary_id: int) -> int:
        return self.base + SUMMARY_BIT + summary_id

    @property
    def params(self) -> dict[str, int]:
        """Bounds for SQL: messages lie between base and summaries, and summaries before end."""
        return {
            "base": self.base,
            "summaries": self.base + SUMMARY_BIT,
            "end": self.base + SESSION_KEYS,
        }


HEAD_COLUMNS = ", ".join(f"s.{field.name}" for field in fields(SessionHead))
THIS_SESSION = "s.org_id = %(org)s AND s.locator = %(session)s::uuid"

_FIND_TURN = "SELECT first_key FROM turns WHERE org_id = %(org)s AND locator = %(turn)s::uuid"
_NUMBER = """
UPDATE scopes SET last_session = last_session + 1 WHERE org_id = %(org)s AND id = %(scope)s
RETURNING last_session
"""
_CREATE = f"""
INSERT INTO sessions AS s (org_id, scope_id, base, locator, id, epoch, created_at, updated_at)
VALUES (%(org)s, %(scope)s, %(base)s, %(session)s, %(id)s, %(epoch)s, now(), now())
RETURNING {HEAD_COLUMNS}
"""


def scope_of(named: Session) -> ScopeRef:
    return ScopeRef.of_app(named.org_id, named.app_name, named.user_id)


@dataclass(frozen=True, slots=True)
class SessionRef:
    scope: ScopeRef
    id: str
    locator: str

    @classmethod
    def of(cls, named: Session) -> "SessionRef":
        check_identifier("session.session_id", named.session_id, required=True)
        return cls.within(scope_of(named), named.session_id)

    @classmethod
    def within(cls, scope: ScopeRef, session_id: str) -> "SessionRef":
        return cls(scope, session_id, scope.locator(session_id))

    @property
    def params(self) -> dict[str, str]:
        return {"org": self.scope.org, "scope": self.scope.id, "session": self.locator}

    def turn_locator(self, turn_id: str) -> str:
        return self.scope.locator(self.id, turn_id)

    async def head(self, db: Executor) -> SessionHead | None:
        rows = await db.rows(
            f"SELECT {HEAD_COLUMNS} FROM sessions s WHERE {THIS_SESSION}", self.params
        )
        return SessionHead(*rows[0]) if rows else None

    async def first_key_of_turn(self, db: Executor, turn_id: str) -> int | None:
        rows = await db.rows(_FIND_TURN, {**self.params, "turn": self.turn_locator(turn_id)})
        return rows[0][0] if rows else None

    async def lock(self, transaction: Transaction) -> SessionHead | None:
        """Holds off the other writers of the session's scope. None for an unknown session."""
        return await self.head(transaction) if await self.scope.lock(transaction) else None

    async def create_and_lock(self, transaction: Transaction) -> SessionHead:
        await self.scope.create_and_lock(transaction)
        if head := await self.head(transaction):
            return head
        ((number,),) = await transaction.rows(_NUMBER, self.params)
        # Starting from the clock, an erased and rewritten session never repeats an epoch.
        start = {"base": number * SESSION_KEYS, "id": self.id, "epoch": time.time_ns() // 1000}
        return SessionHead(*(await transaction.rows(_CREATE, {**self.params, **start}))[0])
