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
