"""The tests share one tab of headless Chromium, because a new one costs more than most tests."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from benchmarks.chromium import chromium
from tests.console.driver import WAIT_MS, Console
from tests.support.servers import HTTP, Server


@pytest.fixture(scope="package")
def server(database_url):
    """Only a test compacts, so it knows which summaries and ids a session has."""
    with closing(Server(*HTTP, "--no-auto-compact", database_url=database_url)) as running:
        yield running.start()


# Playwright runs an event loop while it is open, so it must close before any async test.
@pytest.fixture(scope="package")
def page():
    expect.set_options(timeout=WAIT_MS)
    with chromium() as browser:
        tab = browser.new_page(locale="en-GB", timezone_id="UTC", reduced_motion="reduce")
        tab.set_default_timeout(WAIT_MS)
        yield tab


@pytest.fixture
def console(page, server, org):
    with Console(page, server.http_url, org) as opened:
        yield opened
