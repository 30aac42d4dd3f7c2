"""Pooled connections that notice a dead or silent database, and the one edge for its errors."""

import asyncio
import logging
import os
import select
import socket
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, Protocol

import psycopg
from psycopg.adapt import AdaptersMap
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import AsyncConnectionPool, PoolTimeout, TooManyRequests

from recalld.v1 import errors_pb2 as reasons
from recalld_server.db.values import register_adapters
from recalld_server.errors import CallError, StartupError
from recalld_server.settings import Settings

log = logging.getLogger(__name__)

Row = tuple[Any, ...]
Params = Mapping[str, Any]
Connection = psycopg.AsyncConnection[Row]

# For statements whose work grows with the data, such as erasing an org.
BULK_TIMEOUT = 3600.0
_PING_AFTER_IDLE = 1.0
_PING_TIMEOUT = 2.0
_DEFAULTS = {"connect_timeout": 5, "application_name": "recalld", "keepalives_idle": 30}
_UNREACHABLE = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    psycopg.errors.ReadOnlySqlTransaction,
    psycopg.errors.IdleInTransactionSessionTimeout,
)


class CollisionError(CallError):
    """A transaction lost to another, and can be run again."""

    def __init__(self) -> None:
        super().__init__(
            reasons.ERROR_REASON_OVERLOADED, "the call collided with others", retry_after=0.1
        )


class Executor(Protocol):
    """The database, or one transaction in it."""

    async def rows(self, sql: str, params: Params | None = None) -> list[Row]: ...


class Transaction:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def rows(self, sql: str, params: Params | None = None) -> list[Row]:
        cursor = await self._connection.execute(sql, params, binary=True)
        return await cursor.fetchall() if cursor.rownumber is not None else []

    async def script(self, sql: str) -> None:
        """Several statements in one round trip."""
        await self._connection.execute(sql, prepare=False)


def connection_options(url: str) -> dict[str, Any]:
    try:
        given = conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        # libpq's message quotes the URL, password included.
        raise StartupError(
            "--database-url is malformed: write postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
        ) from None
    return {**_DEFAULTS, **given, "client_encoding": "UTF8", "autocommit": True}


async def connect(url: str) -> Connection:
    """A connection outside the pool, for start-up and maintenance."""
    try:
        return await psycopg.AsyncConnection.connect(
            **connection_options(url), prepare_threshold=None
        )
    except psycopg.OperationalError as error:
        raise StartupError(f"can't connect to the database: {error}") from error


class Database:
    def __init__(self, url: str, settings: Settings) -> None:
        self.url = url
        self._timeout = settings.statement_timeout
        self._adapters = AdaptersMap(psycopg.adapters)
        self._pool: AsyncConnectionPool[Connection] = AsyncConnectionPool(
            kwargs={
                **connection_options(url),
                "context": self._adapters,
                "prepare_threshold": 1 if settings.prepared_statements else None,
            },
            min_size=2,
            max_size=settings.pool_size,
            max_waiting=settings.pool_queue,
            timeout=settings.pool_timeout,
            # Giving up early keeps the pool's backoff short; the next call starts a new attempt.
            reconnect_timeout=1.5,
            open=False,
        )
        self._deadlines: dict[Connection, float] = {}
        self._returned_at: dict[int, float] = {}
        self._watchdog: asyncio.Task[None] | None = None

    async def open(self) -> None:
        async with await connect(self.url) as connection:
            ((vector_oid,),) = await Transaction(connection).rows("SELECT 'vector'::regtype::oid")
        register_adapters(self._adapters, vector_oid)
        await self._pool.open()
        self._watchdog = asyncio.create_task(self._cut_silent_connections())

    async def close(self) -> None:
        if self._watchdog:
            self._watchdog.cancel()
        await self._pool.close(timeout=1)

    def pool_stats(self) -> dict[str, int]:
        return self._pool.get_stats()

    async def rows(self, sql: str, params: Params | None = None) -> list[Row]:
        """Runs one statement, committed on its own."""
        connection = await self._borrow(self._timeout)
        try:
            return await Transaction(connection).rows(sql, params)
        except _UNREACHABLE as error:
            raise _unavailable(error) from error
        finally:
            await self._give_back(connection)

    @asynccontextmanager
    async def transaction(self, *, timeout: float = 0) -> AsyncIterator[Transaction]:
        connection = await self._borrow(timeout or self._timeout)
        transaction = Transaction(connection)
        try:
            # If this server is cut off, the database frees its locks by itself.
            await transaction.script(
                "BEGIN ISOLATION LEVEL READ COMMITTED;"
                f" SET LOCAL idle_in_transaction_session_timeout = {int(self._timeout * 1000)}"
            )
            yield transaction
            await connection.commit()
        except psycopg.errors.DeadlockDetected as error:
            raise CollisionError from error
        except _UNREACHABLE as error:
            raise _unavailable(error) from error
        finally:
            await self._give_back(connection)

    async def _borrow(self, timeout: float) -> Connection:
        while True:
            try:
                connection = await self._pool.getconn()
            except TooManyRequests:
                raise CallError(
                    reasons.ERROR_REASON_OVERLOADED,
                    "too many calls are waiting for the database",
                    retry_after=0.25,
                ) from None
            except PoolTimeout as error:
                raise _unavailable(error) from error
            alive = False
            try:
                alive = await self._is_alive(connection)
            finally:
                if not alive:
                    await connection.close()
                    await self._give_back(connection)
            if alive:
                self._deadlines[connection] = time.monotonic() + timeout
                return connection

    async def _is_alive(self, connection: Connection) -> bool:
        """An idle connection speaks only to say goodbye. One long idle is asked outright."""
        now = time.monotonic()
        poller = select.poll()
        poller.register(connection.fileno(), select.POLLIN)
        idle = now - self._returned_at.get(connection.fileno(), now)
        if idle < _PING_AFTER_IDLE and not poller.poll(0):
            return True
        self._deadlines[connection] = now + _PING_TIMEOUT
        try:
            await connection.execute("", prepare=False)
        except psycopg.Error:
            if connection not in self._deadlines:
                # It was cut for its silence. The others would each take as long to find out.
                await self._pool.drain()
            return False
        return True

    async def _give_back(self, connection: Connection) -> None:
        try:
            if connection.pgconn.transaction_status != psycopg.pq.TransactionStatus.IDLE:
                await _roll_back(connection)
            if not connection.closed:
                self._returned_at[connection.fileno()] = time.monotonic()
        finally:
            self._deadlines.pop(connection, None)
            await self._pool.putconn(connection)

    async def _cut_silent_connections(self) -> None:
        """A stalled link answers neither a statement nor its cancellation: only EOF ends it."""
        while True:
            await asyncio.sleep(0.5)
            now = time.monotonic()
            for connection, deadline in list(self._deadlines.items()):
                if now > deadline:
                    log.warning("closing a database connection that has gone silent")
                    del self._deadlines[connection]
                    cut(connection)


def cut(connection: Connection) -> None:
    with (
        suppress(OSError, psycopg.Error),
        socket.socket(fileno=os.dup(connection.fileno())) as link,
    ):
        link.shutdown(socket.SHUT_RDWR)


async def _roll_back(connection: Connection) -> None:
    try:
        await connection.rollback()
    except psycopg.Error:
        await connection.close()


def _unavailable(error: Exception) -> CallError:
    log.warning(
        "database error: %s %s", type(error).__name__, getattr(error, "sqlstate", None) or ""
    )
    return CallError(
        reasons.ERROR_REASON_DATABASE_UNAVAILABLE, "the database is unavailable", retry_after=0.25
    )
