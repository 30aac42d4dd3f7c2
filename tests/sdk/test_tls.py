"""Mutual TLS, from both clients and from the command line."""

import subprocess
from contextlib import closing

import pytest

import recalld
from tests.support.servers import Server, run_recalld


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    """A folder with a self-signed certificate and a key each for "server" and "client"."""
    folder = tmp_path_factory.mktemp("pem")
    for name in ("server", "client"):
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
            f" -subj /CN={name} -addext subjectAltName=DNS:{name}.test"
            f" -keyout {name}.key -out {name}.crt"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def address(pem, database_url):
    flags = ["--tls-cert", pem / "server.crt", "--tls-key", pem / "server.key"]
    flags += ["--tls-client-ca", pem / "client.crt"]
    with closing(Server(*flags, database_url=database_url)) as server:
        yield server.start().address


def test_the_sdk_needs_the_right_certificates(connect, address, pem):
    server = {"ca": pem / "server.crt", "server_name": "server.test"}
    own = {"cert": str(pem / "client.crt"), "key": (pem / "client.key").read_bytes()}
    assert connect(address, tls=recalld.TLS(**server, **own)).remember("Secure").created
    for wrong in (False, True, recalld.TLS(**server), recalld.TLS(ca=server["ca"], **own)):
        with pytest.raises(recalld.UnavailableError):
            connect(address, tls=wrong, retry_timeout=0).get_server_info()


def test_the_cli_does_too(address, pem):
    command = ["info", "--address", address, "--tls-server-name", "server.test"]
    refused = run_recalld(*command)
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    own = ["--client-cert", pem / "client.crt", "--client-key", pem / "client.key"]
    accepted = run_recalld(*command, *own, env={"RECALLD_TLS_CA": str(pem / "server.crt")})
    assert "postgres" in accepted.stdout
