"""Finds out whether a pooler such as PgBouncer is in front of the database, and what it allows."""

import logging
import os
import re

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from recalld_server.db.connection import Connection

log = logging.getLogger(__name__)


async def is_direct(connection: Connection) -> bool:
    """A pooler reports a process id that is not the backend's."""
    ((backend,),) = await (await connection.execute("SELECT pg_backend_pid()")).fetchall()
    return bool(backend == connection.info.backend_pid)


def with_settings(url: str, settings: dict[str, str]) -> str:
    """For direct connections only. These win over the settings that the URL has."""
    escaped = {name: re.sub(r"([\\\s])", r"\\\1", value) for name, value in settings.items()}
    options = [_options_of(url), *(f"-c {name}={value}" for name, value in escaped.items())]
    return make_conninfo(url, options=" ".join(options)) if settings else url


def _options_of(url: str) -> str:
    return str(conninfo_to_dict(url).get("options") or os.environ.get("PGOPTIONS", ""))


def with_planner_options(url: str) -> str:
    """For direct connections only: a pooler refuses options.

    A plan that scans a table because it was tiny is kept while the table grows. Every statement
    of a call has an index to use, so scans are ruled out.
    """
    return make_conninfo(url, options=f"-c enable_seqscan=off -c jit=off {_options_of(url)}")


async def keeps_prepared_statements(connection: Connection) -> bool:
    """A pooler that doesn't track them would run one client's statement in place of another's."""
    connection.prepare_threshold = 0
    try:
        async with connection.transaction(force_rollback=True):
            cursor = await connection.execute("SELECT name FROM pg_prepared_statements")
            # PgBouncer renames the statements that it tracks.
            tracked = any(name.startswith("PGBOUNCER_") for (name,) in await cursor.fetchall())
    except psycopg.errors.DuplicatePreparedStatement:
        tracked = False
    if not tracked:
        log.info("not preparing statements, since a pooler may not track them")
    return tracked
