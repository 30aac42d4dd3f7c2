"""recalld-client installs and works without the server's package. It needs a package index."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests import conftest
from tests.support.servers import clean_environment

database_url, server = conftest.database_url, conftest.server

SCRIPT = Path(__file__).with_name("check_standalone.sh")


@pytest.mark.timeout(600)
def test_the_client_works_alone_under_each_protobuf(server):
    environment = clean_environment(RECALLD_ADDRESS=server.address, PYTHON=sys.executable)
    output = subprocess.check_output([SCRIPT], env=environment, text=True)
    assert [line.split()[-1].split(".")[0] for line in output.splitlines()] == ["5", "6", "7"]
