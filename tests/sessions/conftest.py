from contextlib import closing

import pytest

from tests.sessions.talk import GPT2
from tests.support.fake_openai import FakeOpenAI
from tests.support.servers import Server


@pytest.fixture(scope="package")
def manual(database_url):
    """The API of a replica that compacts only when it is asked to."""
    with closing(Server("--no-auto-compact", database_url=database_url)) as running:
        yield running.start().api


@pytest.fixture(scope="package")
def exact(database_url):
    """The same, counting tokens as GPT-2 does."""
    flags = ("--no-auto-compact", "--tokenizer", GPT2)
    with closing(Server(*flags, database_url=database_url)) as running:
        yield running.start().api


@pytest.fixture
def provider():
    with FakeOpenAI() as fake:
        yield fake
