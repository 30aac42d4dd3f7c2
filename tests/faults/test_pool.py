"""What the pool makes of a deadlock, and of links that have all gone silent."""

import asyncio
import logging
from contextlib import asynccontextmanager

import pytest

from recalld.v1 import errors_pb2 as reasons
from recalld.v1.memory_store_pb2 import ForgetResponse
from recalld_server.db.embedded import EmbeddedPostgres
from recalld_server.db.pool import Database
from recalld_server.db.receipts import Receipt, write_once
from recalld_server.errors import CallError
from recalld_server.settings import Settings
from tests.faults.rig import proxy_to
from tests.support.databases import sql

DEADLOCK = "DO $$ BEGIN RAISE deadlock_detected; END $$"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with EmbeddedPostgres(tmp_path_factory.mktemp("postgres")) as postgres:
        sql(postgres.url, "CREATE EXTENSION vector")
        yield postgres.url


@asynccontextmanager
async def opened(url, **settings):
    db = Database(url, Settings(**settings))
    await db.open()
    try:
        yield db
    finally:
        await db.close()


async def test_a_deadlock_asks_the_caller_to_retry(url):
    async with opened(url, pool_timeout=60) as db:
        with pytest.raises(CallError) as caught:
            async with db.transaction() as transaction:
                await transaction.script(DEADLOCK)
    assert caught.value.reason == reasons.ERROR_REASON_OVERLOADED
    assert caught.value.retry_after


async def test_a_write_that_loses_a_deadlock_runs_again(url):
    statements = ["SELECT 1", DEADLOCK]

    async def write(transaction):
        await transaction.script(statements.pop())
        return ForgetResponse(forgotten=True)

    async with opened(url, pool_timeout=60) as db:
        assert (await write_once(db, Receipt("acme", ""), ForgetResponse, write)).forgotten
    assert statements == []


async def test_one_silent_connection_condemns_the_idle_ones(url, caplog):
    proxy, proxied = proxy_to(url)
    with proxy:
        async with opened(proxied, pool_size=5, pool_timeout=3) as db:
            while db.pool_stats()["pool_available"] < 5:
                await asyncio.gather(*(db.rows("SELECT pg_sleep(0.1)") for _ in range(5)))
            await asyncio.sleep(1.1)
            proxy.stall()
            with caplog.at_level(logging.WARNING), pytest.raises(CallError) as caught:
                await db.rows("SELECT 1")
            assert caught.value.reason == reasons.ERROR_REASON_DATABASE_UNAVAILABLE
            assert caplog.text.count("gone silent") == 1

            proxy.resume()
            assert await db.rows("SELECT 1") == [(1,)]
