"""Whether prepared statements are safe on the way to the database."""

import logging

import psycopg

from recalld_server.db.pool import Connection

log = logging.getLogger(__name__)


async def keeps_prepared_statements(connection: Connection) -> bool:
    """A pooler that doesn't track them would run one client's statement in place of another's."""
    ((backend,),) = await (await connection.execute("SELECT pg_backend_pid()")).fetchall()
    # A pooler makes up the process id that it announces.
    if backend == connection.info.backend_pid:
        return True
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
