"""Servers with an extractor. One of them demands an API key and mutual TLS."""

import subprocess
import uuid
from contextlib import closing

import pytest

from tests.conftest import database_url, org, start_server  # noqa: F401
from tests.support.extractors import ScriptedExtractor
from tests.support.servers import HTTP, Server, run_recalld


def _certificate(folder, name, *extensions, signed=True):
    command = f"openssl req -x509 -days 2 -subj /CN={name} -nodes -keyout {name}.key"
    command += f" -out {name}.pem -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    if signed:
        command += " -CA ca.pem -CAkey ca.key -addext basicConstraints=critical,CA:FALSE"
    command += "".join(f" -addext {extension}" for extension in extensions)
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="session")
def extractor_flags():
    """Nothing is extracted in the background, so the scenario's own call finds unread messages."""
    with ScriptedExtractor() as extractor:
        yield (*extractor.flags, "--extractor-quiet-seconds", 3600)


@pytest.fixture(scope="session")
def server(database_url, extractor_flags):  # noqa: F811
    with closing(Server(*HTTP, *extractor_flags, database_url=database_url)) as running:
        yield running.start()


@pytest.fixture(scope="session")
def secure_org():
    return "conformance-" + uuid.uuid4().hex


@pytest.fixture(scope="session")
def secure(database_url, secure_org, extractor_flags, tmp_path_factory):  # noqa: F811
    """The variables that take a client to `secure_org` on that server."""
    folder = tmp_path_factory.mktemp("certificates")
    names = "subjectAltName=DNS:localhost,IP:127.0.0.1"
    _certificate(folder, "ca", "keyUsage=critical,keyCertSign", signed=False)
    _certificate(folder, "server", names, "extendedKeyUsage=serverAuth")
    _certificate(folder, "client", "extendedKeyUsage=clientAuth")
    flags = [*extractor_flags, "--auth", "keys", "--tls-client-ca", folder / "ca.pem"]
    flags += ["--tls-cert", folder / "server.pem", "--tls-key", folder / "server.key"]
    with closing(Server(*flags, database_url=database_url)) as running:
        running.start()
        key = run_recalld(
            "keys", "create", "--role", "admin", "--org", secure_org, "--database-url", database_url
        )
        assert key.returncode == 0, key.stderr
        yield {
            "RECALLD_ADDRESS": running.address,
            "RECALLD_API_KEY": key.stdout.strip(),
            "RECALLD_TLS_CA": str(folder / "ca.pem"),
            "RECALLD_CLIENT_CERT": str(folder / "client.pem"),
            "RECALLD_CLIENT_KEY": str(folder / "client.key"),
        }
