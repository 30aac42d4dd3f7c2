import pytest

from tests.support.fake_openai import FakeOpenAI


@pytest.fixture
def replicas(server, uncached_server):
    """The APIs of two servers on one database: the first has a cache, and the second none."""
    return server.api, uncached_server.api


@pytest.fixture
def provider():
    with FakeOpenAI() as running:
        yield running
