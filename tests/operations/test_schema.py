"""The schema's keys, and `recalld migrate`."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from recalld_server.db import migrate
from recalld_server.db.connection import connect
from tests.operations.support import until_waiting
from tests.support.databases import sql
from tests.support.servers import run_recalld

SHARED_TABLES = {"embedder", "schema_migrations"}
_FIRST_COLUMN = "(SELECT attname FROM pg_attribute WHERE attrelid = {} AND attnum = {})"


@pytest.fixture(scope="module")
def running(start_for_module):
    return start_for_module()


def test_every_table_but_the_shared_ones_is_a_tenant_table(running, own_database):
    tables = sql(own_database, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema")
    assert {name for (name,) in tables} - SHARED_TABLES == set(migrate.TENANT_TABLES)


def test_org_id_leads_every_primary_and_unique_key(running, own_database):
    keys = sql(
        own_database,
        f"""SELECT indrelid::regclass::text, indisprimary,
            {_FIRST_COLUMN.format("indrelid", "indkey[0]")}
        FROM pg_index WHERE indisunique AND indrelid::regclass::text = ANY(%s)""",
        [list(migrate.TENANT_TABLES)],
    )
    assert {table for table, primary, _ in keys if primary} == set(migrate.TENANT_TABLES)
    assert [key for key in keys if key[2] != "org_id"] == []


def test_org_id_leads_every_foreign_key_and_parents_are_listed_first(running, own_database):
    keys = sql(
        own_database,
        f"""SELECT conrelid::regclass::text, confrelid::regclass::text,
            {_FIRST_COLUMN.format("conrelid", "conkey[1]")},
            {_FIRST_COLUMN.format("confrelid", "confkey[1]")}
        FROM pg_constraint WHERE contype = 'f' AND conrelid::regclass::text = ANY(%s)""",
        [list(migrate.TENANT_TABLES)],
    )
    assert keys
    for child, parent, *first_columns in keys:
        assert first_columns == ["org_id", "org_id"], child
        assert migrate.TENANT_TABLES.index(parent) < migrate.TENANT_TABLES.index(child)


def test_migrate_runs_beside_a_server_that_is_taking_writes(running, own_database, scope):
    written = 0
    with ThreadPoolExecutor() as threads:
        command = threads.submit(run_recalld, "migrate", "--database-url", own_database)
        while not command.done():
            running.api.Remember(scope=scope, memory={"content": f"Fact {written}"})
            written += 1
    assert "Applied 0 migrations" in command.result().stdout
    assert running.api.CountActive(scope=scope).count == written


def test_a_migration_that_waits_for_a_table_lets_calls_through(
    start_server, empty_database, scope, monkeypatch
):
    api = start_server(database_url=empty_database).api
    api.Remember(scope=scope, memory={"content": "Before"})
    known = migrate.migrations()
    newer = max(known) + 1
    added = {newer: "ALTER TABLE memories ADD COLUMN added integer"}
    monkeypatch.setattr(migrate, "migrations", lambda: known | added)

    async def upgrade():
        async with connect(empty_database) as connection:
            return await migrate.migrate(connection)

    with ThreadPoolExecutor() as threads:
        with psycopg.connect(empty_database) as long_transaction:
            long_transaction.execute("LOCK memories IN ACCESS SHARE MODE")
            applied = threads.submit(asyncio.run, upgrade())
            until_waiting(empty_database, 1)
            api.Remember(scope=scope, memory={"content": "Meanwhile"})
        assert applied.result() == [newer]
    api.Remember(scope=scope, memory={"content": "After"})
    assert len(api.recall(scope)) == 3

    older = run_recalld("migrate", "--database-url", empty_database)
    assert older.returncode == 1
    assert "upgrade recalld" in older.stderr
