"""Waits for a scope's lock without holding a database connection.

The writers of one process queue in memory. If the first of them finds the row locked, as by
another replica, it waits briefly in PostgreSQL, gives its connection back, and tries again.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import psycopg

from recalld.v1 import errors_pb2 as reasons
from recalld_server.db.statements import Connection, Params
from recalld_server.db.transaction import Transaction
from recalld_server.errors import CallError

_FIND = "SELECT 1 FROM scopes WHERE org_id = %(org)s AND id = %(scope)s"
_LOCK = f"{_FIND} FOR NO KEY UPDATE"
LOCK_IF_FREE = f"{_LOCK} SKIP LOCKED"
# Longer than a usual write. Mere polling could miss every gap between another replica's writes.
_WAIT_BRIEFLY = "SET LOCAL lock_timeout = '50ms'"
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 0.5


async def lock_scopes(transaction: Transaction, scopes: Sequence[Params]) -> list[bool]:
    """Locks each `org` and `scope` in order. Returns whether each exists.

    A transaction that has already written or locked something has to wait in PostgreSQL.
    """
    if transaction.has_effects:
        return [bool(await transaction.rows(_LOCK, scope)) for scope in scopes]
    deadline = time.monotonic() + transaction.timeout
    for scope in scopes:
        key = (scope["org"], scope["scope"])
        if queue := transaction.scope_queues.get(key):
            async with _waiting(transaction, deadline):
                await queue.acquire()
                transaction.at_end.append(queue.release)
        else:
            queue = transaction.scope_queues[key] = asyncio.Lock()
            await queue.acquire()
            transaction.at_end.append(queue.release)
    pause = _FIRST_PAUSE_SECONDS
    while True:
        try:
            found = [await _lock_soon(transaction.connection, scope) for scope in scopes]
        except psycopg.errors.LockNotAvailable:
            async with _waiting(transaction, deadline):
                await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        else:
            transaction.has_effects = True
            return found


async def _lock_soon(connection: Connection, scope: Params) -> bool:
    if await connection.rows(LOCK_IF_FREE, scope):
        return True
    if not await connection.rows(_FIND, scope):
        return False
    await connection.script(_WAIT_BRIEFLY)
    found = await connection.rows(_LOCK, scope)
    await connection.script("SET LOCAL lock_timeout TO DEFAULT")
    return bool(found)


@asynccontextmanager
async def _waiting(transaction: Transaction, deadline: float) -> AsyncIterator[None]:
    async with transaction.without_connection():
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                yield
        except TimeoutError:
            message = f"other writes have held this user's data for {transaction.timeout:g} s"
            raise CallError(reasons.ERROR_REASON_OVERLOADED, message, retry_after=1) from None
