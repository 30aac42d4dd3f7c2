"""Tests here lock tables and compare whole databases, so they keep off the shared one."""

from contextlib import ExitStack, closing

import pytest

from tests.support.databases import temporary_database
from tests.support.servers import Server


@pytest.fixture(scope="module")
def own_database(database_url):
    """Shared by one module's tests."""
    with temporary_database(database_url) as url:
        yield url


@pytest.fixture(scope="module")
def start_for_module(own_database):
    """Starts a server that the module's tests share, and that does no clean-up meanwhile."""
    with ExitStack() as stack:

        def start(*flags):
            server = Server("--upkeep-interval", 3600, *flags, database_url=own_database)
            return stack.enter_context(closing(server)).start()

        yield start
