"""One connection. It runs statements through `psycopg.pq`, at half the cost of a cursor."""

import os
import re
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import count
from typing import Any

import psycopg
from psycopg import generators, pq
from psycopg.adapt import PyFormat, Transformer
from psycopg.conninfo import conninfo_to_dict

from recalld_server.errors import StartupError

Row = tuple[Any, ...]
Params = Mapping[str, Any]

_DEFAULTS = {"connect_timeout": 5, "application_name": "recalld", "keepalives_idle": 30}
_PLACEHOLDER = re.compile(r"%\((\w+)\)([sb])")
_SUCCESS = (pq.ExecStatus.COMMAND_OK, pq.ExecStatus.TUPLES_OK, pq.ExecStatus.EMPTY_QUERY)
_statement_numbers = count()


@lru_cache(maxsize=1024)
def _numbered(sql: str) -> tuple[bytes, list[str], list[PyFormat]]:
    """The SQL with $1, $2 and so on for its %(name)s or %(name)b, and their names and formats."""
    formats = dict(_PLACEHOLDER.findall(sql))
    names = list(formats)
    text = _PLACEHOLDER.sub(lambda found: f"${names.index(found[1]) + 1}", sql)
    return text.encode(), names, [PyFormat(letter) for letter in formats.values()]


class Connection(psycopg.AsyncConnection[Row]):
    # Names by SQL and parameter types. None where statements are not to be prepared.
    prepared: dict[tuple[str, Sequence[int]], bytes] | None = None

    async def rows(
        self, sql: str, params: Params | None = None, meanwhile: Callable[[], None] | None = None
    ) -> list[Row]:
        """`meanwhile` is called while PostgreSQL works."""
        text, names, formats = _numbered(sql)
        adapter, link, given = self._adapter, self.pgconn, params or {}
        values = adapter.dump_sequence([given[name] for name in names], formats)
        types = adapter.types or ()
        if self.prepared is None:
            link.send_query_params(text, values, types, adapter.formats, pq.Format.BINARY)
        else:
            if not (name := self.prepared.get((sql, types))):
                name = b"recalld_%d" % next(_statement_numbers)
                link.send_prepare(name, text, types)
                await self._result()
                self.prepared[sql, types] = name
            link.send_query_prepared(name, values, adapter.formats, pq.Format.BINARY)
        if meanwhile:
            meanwhile()
            # The answer is usually there by now, which saves a turn of the event loop.
            link.consume_input()
        result = await self._result()
        adapter.set_pgresult(result)
        try:
            return adapter.load_rows(0, result.ntuples, tuple)
        finally:
            adapter.set_pgresult(None)

    async def script(self, sql: str) -> None:
        """Several statements in one round trip."""
        self.pgconn.send_query(sql.encode())
        await self._result()

    def cut(self) -> None:
        """Ends a wait that a stalled link would answer neither with rows nor a cancellation."""
        with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(self.fileno())) as link:
            link.shutdown(socket.SHUT_RDWR)

    @cached_property
    def _adapter(self) -> psycopg.abc.Transformer:
        return Transformer(self)

    async def _result(self) -> pq.abc.PGresult:
        """Cancelling the wait cancels the statement."""
        results: list[pq.abc.PGresult] = await self.wait(generators.execute(self.pgconn))
        for result in results:
            if result.status not in _SUCCESS:
                raise psycopg.errors.error_from_result(result)
        return results[-1]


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
