"""A test that uses these fixtures runs on both clients."""

import asyncio
from contextlib import ExitStack

import pytest

import recalld
from tests.sdk.clients import Awaited
from tests.support.faulty_proxy import FaultyProxy


@pytest.fixture(params=["sync", "async"])
def connect(request, org):
    with ExitStack() as stack:
        runner = stack.enter_context(asyncio.Runner())

        def connect(address, **options):
            options = {"org_id": org, **options}
            if request.param == "sync":
                client = recalld.Client(address, **options)
            else:
                client = Awaited(recalld.AsyncClient(address, **options), runner)
            stack.callback(client.close)
            return client

        yield connect


@pytest.fixture
def client(connect, server):
    return connect(server.address)


@pytest.fixture
def proxy(server):
    with FaultyProxy(server.address) as proxy:
        yield proxy


@pytest.fixture
def proxied(proxy, connect):
    return connect(proxy.address)
