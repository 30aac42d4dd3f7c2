import pytest

from tests.support.http import HttpApi


@pytest.fixture
def web(server):
    """The shared server's API over HTTP."""
    with HttpApi(server.http_url) as api:
        yield api
