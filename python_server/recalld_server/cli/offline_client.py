"""A client that manages API keys straight in the database, for when no key exists yet."""

from typing import Any

from recalld import Client
from recalld._transport.executors import BlockingExecutor
from recalld_server.admin import offline
from recalld_server.cli.output import fail
from recalld_server.errors import CallError, StartupError


def open_offline(org_id: str, database_url: str, data_dir: str) -> Client:
    class Executor(BlockingExecutor):
        def start(self, request: Any, *_: Any) -> tuple[Any, bool]:
            try:
                return offline.call(database_url, data_dir, request), False
            except (CallError, StartupError) as error:
                raise fail(str(error)) from None

    class OfflineClient(Client):
        _executor_class = Executor

    return OfflineClient(org_id=org_id, api_key="")  # Its channel is never used, so never connects.
