import json
import uuid

import pytest
from click.testing import CliRunner

from recalld_server.cli.main import recalld
from tests.transfer.data import export, fill_org


@pytest.fixture(scope="session")
def source(server):
    """A filled org and its export. Tests change neither."""
    org = f"source-{uuid.uuid4().hex}"
    fill_org(server.api, org)
    return org, export(server.api, org)


@pytest.fixture
def cli(server, org):
    """Runs a command in this process. Gives its JSON, or with `fails` its message."""

    def run(command, *arguments, fails=False, to=server, org=org, stdin=None, as_json=True):
        flags = ["--address", to.address, "--org", org, *["--json"] * as_json]
        result = CliRunner().invoke(
            recalld, [command, *flags, *map(str, arguments)], input=stdin, catch_exceptions=False
        )
        assert bool(result.exit_code) == fails, result.output
        if fails:
            return result.stderr
        return json.loads(result.stdout) if as_json else result.stdout

    return run
