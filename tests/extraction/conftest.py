"""Extraction has a database of its own, since any server with an extractor takes its jobs."""

from contextlib import closing

import pytest

from tests.support.databases import temporary_database
from tests.support.extractors import ScriptedExtractor, by_rules
from tests.support.servers import Server, free_port


@pytest.fixture(scope="package")
def running_extractor():
    with ScriptedExtractor() as running:
        yield running


@pytest.fixture
def extractor(running_extractor):
    running_extractor.script, running_extractor.requests = by_rules, []
    return running_extractor


@pytest.fixture(scope="package")
def server(database_url, running_extractor):
    """No session goes quiet, so it extracts only on request, or from a full batch of 40."""
    flags = (*running_extractor.flags, "--extractor-quiet-seconds", 36_000)
    metrics = f"127.0.0.1:{free_port()}"
    with (
        temporary_database(database_url) as url,
        closing(Server(*flags, "--metrics-listen", metrics, database_url=url)) as running,
    ):
        running.metrics_address = metrics
        yield running.start()


@pytest.fixture
def api(server, extractor):
    return server.api
