import asyncio

import pytest

import recalld

pytest.register_assert_rewrite("tests.integrations.scenarios")


@pytest.fixture
def client(server, org):
    with recalld.Client(server.address, org_id=org) as client:
        yield client


@pytest.fixture
async def async_client(server, org):
    async with recalld.AsyncClient(server.address, org_id=org) as client:
        yield client


@pytest.fixture
def own_event_loop():
    """A framework's `run_sync` uses the thread's loop, and leaves one that it makes open."""
    with asyncio.Runner() as runner:
        runner.get_loop()
        yield
