"""Scopes that take much of the cache: searches don't wait for them, and they load in turn."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import psycopg
import pytest

from tests.memories.helpers import notes, recalled, remember, remember_all, total
from tests.support.databases import sql
from tests.support.servers import eventually, free_port

ROWS = 300
# With so many terms, a search loads its scope instead of scanning it.
LONG_QUERY = " ".join(f"word{n}" for n in range(40))


@pytest.fixture
def served(start_server, empty_database):
    """A server's API, and a reader of its metrics."""
    address = f"127.0.0.1:{free_port()}"

    def metric(name):
        text = httpx.get(f"http://{address}/metrics", trust_env=False, timeout=30).text
        return float(re.search(rf"^recalld_{name} (\S+)", text, re.MULTILINE)[1])

    flags = ("--cache-mb", 4, "--upkeep-interval", 600, "--metrics-listen", address)
    return start_server(*flags, database_url=empty_database).api, metric


@contextmanager
def loads_held_up(url):
    """Of all that a search does, only a load reads the tombstones. Gives how many are waiting."""
    waiting = """SELECT count(*) FROM pg_locks
        WHERE NOT granted AND relation = 'tombstones'::regclass
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
    with psycopg.connect(url, prepare_threshold=None) as connection:
        connection.execute("LOCK TABLE tombstones")
        yield lambda: sql(url, waiting)[0][0]


def test_searches_are_answered_while_a_large_scope_loads(served, empty_database, scope):
    api, metric = served
    remember_all(api, scope, notes(ROWS))
    with loads_held_up(empty_database) as waiting:
        assert recalled(api, scope, "note 7")[0] == "m7"
        eventually(waiting)
        remember(api, scope, "a heron", id="late")
        assert recalled(api, scope, "heron")[0] == "late"
        assert total(api, scope, "note") == ROWS + 1
    eventually(lambda: metric("cache_bytes") > ROWS * 384 * 4)


def test_a_scope_that_another_server_filled_is_loaded_behind_the_search(
    served, start_server, empty_database, scope
):
    (api, metric), other = served, start_server(database_url=empty_database).api
    remember(api, scope)
    assert total(api, scope, "note") == 1
    remember_all(other, scope, notes(ROWS, "more"))
    with loads_held_up(empty_database):
        assert total(api, scope, "note") == ROWS + 1
    eventually(lambda: metric("cache_bytes") > ROWS * 384 * 4)


def test_large_scopes_load_in_turn_and_a_small_one_passes_them(served, empty_database, scope):
    api, metric = served
    sizes = {"u1": ROWS, "u2": ROWS, "u3": ROWS, "small": 5}
    for user, size in sizes.items():
        remember_all(api, scope | {"user_id": user}, notes(size))
    with ThreadPoolExecutor(len(sizes)) as pool:
        with loads_held_up(empty_database) as waiting:
            totals = [pool.submit(total, api, scope | {"user_id": u}, LONG_QUERY) for u in sizes]
            eventually(lambda: metric("cache_loads_total") == len(sizes) and waiting() >= 2)
            assert waiting() == 2
        assert [found.result() for found in totals] == list(sizes.values())
