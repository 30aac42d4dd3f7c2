"""Databases for tests, in the server that RECALLD_TEST_DATABASE_URL names or in an embedded one."""

import uuid
from contextlib import contextmanager

import psycopg
from psycopg.conninfo import make_conninfo


def sql(url, statement, params=None):
    with psycopg.connect(url, autocommit=True, prepare_threshold=None) as connection:
        cursor = connection.execute(statement, params)
        return cursor.fetchall() if cursor.description else []


@contextmanager
def temporary_database(url):
    """A new, empty database beside the one at `url`."""
    name = f"recalld_test_{uuid.uuid4().hex[:12]}"
    sql(url, f"CREATE DATABASE {name}")
    try:
        yield make_conninfo(url, dbname=name)
    finally:
        sql(url, f"DROP DATABASE {name} WITH (FORCE)")
