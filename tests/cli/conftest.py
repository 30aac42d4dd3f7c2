import pytest

import recalld
from tests.cli.runner import Cli


@pytest.fixture
def cli(server, org):
    return Cli(server.address, org)


@pytest.fixture
def sdk(server, org):
    with recalld.Client(server.address, org_id=org) as client:
        yield client
