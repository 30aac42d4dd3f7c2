"""A transaction, which can give its connection back for a while if it has only read so far."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import lru_cache
from weakref import WeakValueDictionary

from recalld_server.db.statements import Connection, Params, Row

_SELECT_WITH_EFFECTS = re.compile(r"\bFOR\s+(UPDATE|SHARE|NO|KEY)\b|set_config|pg_advisory")

# By org and scope, what the writers of this process queue for.
ScopeQueues = WeakValueDictionary[tuple[str, str], asyncio.Lock]


@lru_cache(maxsize=1024)
def _only_reads(sql: str) -> bool:
    return sql.lstrip().startswith("SELECT") and not _SELECT_WITH_EFFECTS.search(sql)


class Transaction:
    def __init__(
        self,
        begin: Callable[[], Awaitable[Connection]],
        give_back: Callable[[Connection], Awaitable[None]],
        scope_queues: ScopeQueues,
        timeout: float,
    ) -> None:
        self.after_commit: list[Callable[[], None]] = []
        # These run after a rollback too.
        self.at_end: list[Callable[[], None]] = []
        # Whether it has written or locked anything, and so can't start again unnoticed.
        self.has_effects = False
        self.scope_queues = scope_queues
        self.timeout = timeout
        self._begin, self._give_back = begin, give_back
        self._connection: Connection | None = None

    @property
    def connection(self) -> Connection:
        assert self._connection
        return self._connection

    async def rows(self, sql: str, params: Params | None = None) -> list[Row]:
        self.has_effects = self.has_effects or not _only_reads(sql)
        return await self.connection.rows(sql, params)

    async def script(self, sql: str) -> None:
        self.has_effects = True
        await self.connection.script(sql)

    async def begin(self) -> None:
        self._connection = await self._begin()

    async def end(self) -> None:
        """Rolls back what is not committed."""
        try:
            await self._drop_connection()
        finally:
            while self.at_end:
                self.at_end.pop()()

    async def _drop_connection(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await self._give_back(connection)

    @asynccontextmanager
    async def without_connection(self) -> AsyncIterator[None]:
        """In READ COMMITTED each read has its own snapshot, so earlier ones are as good as ever."""
        assert not self.has_effects
        await self._drop_connection()
        yield
        await self.begin()
