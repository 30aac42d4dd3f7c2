"""Opening a connection, and ending one that doesn't answer."""

import os
import socket
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from recalld_server.db.statements import Connection, Params, Row
from recalld_server.errors import StartupError

__all__ = ["Connection", "Params", "Row", "connect", "connection_options", "shut_down_socket"]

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


async def connect(url: str) -> Connection:
    """A connection outside the pool, for start-up and maintenance."""
    try:
        return await Connection.connect(**connection_options(url))
    except psycopg.OperationalError as error:
        raise StartupError(f"can't connect to the database: {error}") from error


def shut_down_socket(connection: Connection) -> None:
    """Fails the statement under way. Over a stalled network, a cancellation would wait as well."""
    with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(connection.fileno())) as own:
        own.shutdown(socket.SHUT_RDWR)
