"""Opening a connection, and ending one that doesn't answer."""

import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from recalld_server.db.layout import find_overrides
from recalld_server.db.statements import Connection, Params, Row
from recalld_server.errors import StartupError

__all__ = [
    "Connection",
    "Params",
    "Row",
    "connect",
    "connection_options",
    "open_connection",
    "shut_down_socket",
]

_DEFAULTS = {"connect_timeout": 5, "application_name": "recalld", "keepalives_idle": 30}


def connection_options(url: str) -> dict[str, Any]:
    try:
        given = conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        # libpq's message quotes the URL, password included.
        raise StartupError(
            "--database-url is malformed: write postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
        ) from None
    fixed = {"client_encoding": "UTF8", "autocommit": True, "prepare_threshold": None}
    return {**_DEFAULTS, **given, **fixed}


@asynccontextmanager
async def connect(url: str) -> AsyncIterator[Connection]:
    """A connection outside the pool, for start-up and maintenance. A failure is one sentence."""
    try:
        async with await open_connection(url) as connection:
            connection.local_settings = (await find_overrides(connection)).as_statements()
            yield connection
    except psycopg.Error as error:
        reason = error.diag.message_primary or str(error).partition("\n")[0]
        raise StartupError(f"can't use the database: {reason}") from error


async def open_connection(url: str) -> Connection:
    """With the database's own defaults, under which recalld's tables may not be visible."""
    try:
        return await Connection.connect(**connection_options(url))
    except psycopg.OperationalError as error:
        raise StartupError(f"can't connect to the database: {error}") from error


def shut_down_socket(connection: Connection) -> None:
    """Fails the statement under way. Over a stalled network, a cancellation would wait as well."""
    with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(connection.fileno())) as own:
        own.shutdown(socket.SHUT_RDWR)
