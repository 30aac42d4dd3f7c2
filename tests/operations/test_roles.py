import asyncio
from unittest.mock import MagicMock

import pytest

from recalld_server.errors import StartupError
from recalld_server.rpc.servicers import AdminService
from recalld_server.rpc.serving import serve
from recalld_server.settings import Settings


@pytest.mark.parametrize("fault", ["no role", "no method"])
async def test_the_server_does_not_start_with_an_rpc_that_has_no_role(monkeypatch, fault):
    if fault == "no role":
        monkeypatch.setattr(AdminService, "Erase", lambda self, request, caller: None)
    else:
        monkeypatch.delattr(AdminService, "Erase")
    app = MagicMock(settings=Settings(listen="127.0.0.1:0"))
    on_serving = MagicMock()
    with pytest.raises(StartupError, match=r"recalld\.v1\.AdminService/Erase has no role"):
        await serve(app, asyncio.Event(), on_serving, 0)
    on_serving.assert_not_called()
