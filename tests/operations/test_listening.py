"""Where the server agrees to listen, and TLS in the server, the SDK and the CLI."""

import json
import socket
import ssl
import subprocess

import grpc
import httpx
import pytest

import recalld
from recalld_server.errors import StartupError
from recalld_server.rpc.grpc_adapter.listening import check_listening
from recalld_server.settings import Settings
from tests.support.api import Api, refused
from tests.support.http import HttpApi
from tests.support.servers import HTTP, run_recalld


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    """A folder with two authorities, and what they issued."""
    folder = tmp_path_factory.mktemp("pem")

    def issue(name, issuer=None):
        command = f"openssl req -x509 -days 2 -subj /CN={name} -out {name}.crt -keyout {name}.key"
        command += " -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        if issuer:
            command += f" -CA {issuer}.crt -CAkey {issuer}.key -addext basicConstraints=CA:FALSE"
            command += " -addext subjectAltName=IP:127.0.0.1,DNS:recalld.test"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)

    issue("ca")
    issue("other-ca")
    issue("server", "ca")
    issue("client", "ca")
    issue("stranger", "other-ca")
    return folder


@pytest.fixture(scope="module")
def tls(start_for_module, pem):
    files = "--tls-cert", pem / "server.crt", "--tls-key", pem / "server.key"
    return start_for_module(*HTTP, *files)


@pytest.fixture(scope="module")
def mutual(start_for_module, tls, pem):
    return start_for_module(*tls.flags, "--tls-client-ca", pem / "ca.crt")


def backend(server, tls):
    with recalld.Client(server.address, tls=tls, retry_timeout=0) as client:
        return client.get_server_info().backend


@pytest.mark.parametrize("address", ["0.0.0.0:0", "[::]:0", ":0"])
def test_a_public_address_without_auth_is_refused_before_any_bind(monkeypatch, address):
    monkeypatch.setattr(socket.socket, "bind", lambda *_: pytest.fail("a socket was bound"))
    with pytest.raises(StartupError, match=r"--auth keys.*--auth none"):
        check_listening(Settings(listen=address))


def test_a_port_that_is_taken_is_refused_before_the_database_starts(tls, tmp_path):
    result = run_recalld("serve", "--listen", tls.address, "--data-dir", tmp_path / "data")
    assert result.returncode == 1
    assert "already in use" in result.stderr
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("address", ["50051", "127.0.0.1:port", "127.0.0.1:65536"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(StartupError, match="--listen must be HOST:PORT"):
        check_listening(Settings(listen=address))
    with pytest.raises(StartupError, match="--metrics-listen must be HOST:PORT"):
        check_listening(Settings(listen="127.0.0.1:0", metrics_listen=address))


@pytest.mark.parametrize("address", ["127.0.0.1:0", "127.0.0.1:65535"])
def test_every_worker_needs_a_known_metrics_port(address):
    with pytest.raises(StartupError, match="--metrics-listen"):
        check_listening(Settings(listen="127.0.0.1:0", metrics_listen=address, workers=2))


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"tls_cert": "server.crt"}, "needs both"),
        ({"tls_client_ca": "ca.crt"}, "needs both"),
        ({"tls_cert": "server.crt", "tls_key": "missing.key"}, "readable PEM"),
        ({"tls_cert": "server.crt", "tls_key": "client.key"}, "fits the certificate"),
        ({"tls_cert": "server.crt", "tls_key": "server.key", "tls_client_ca": "ca.key"}, "PEM"),
    ],
)
def test_unusable_tls_files_are_refused(pem, files, complaint):
    paths = {name: str(pem / file) for name, file in files.items()}
    with pytest.raises(StartupError, match=complaint):
        check_listening(Settings(listen="127.0.0.1:0", **paths))


def test_tls_serves_only_clients_that_trust_it(tls, pem):
    roots = grpc.ssl_channel_credentials((pem / "ca.crt").read_bytes())
    with Api(tls.address, credentials=roots) as api:
        name = api.GetServerInfo().backend
    with refused("UNAVAILABLE"):
        tls.api.GetServerInfo()
    assert backend(tls, recalld.TLS(ca=pem / "ca.crt")) == name
    assert backend(tls, recalld.TLS(ca=pem / "ca.crt", server_name="recalld.test")) == name
    for distrust in (
        True,
        recalld.TLS(ca=pem / "other-ca.crt"),
        recalld.TLS(ca=pem / "ca.crt", server_name="other.test"),
    ):
        with pytest.raises(recalld.UnavailableError):
            backend(tls, distrust)


def showing(pem, name):
    return recalld.TLS(ca=pem / "ca.crt", cert=pem / f"{name}.crt", key=pem / f"{name}.key")


def test_mutual_tls_needs_a_certificate_from_its_authority(mutual, pem):
    assert backend(mutual, showing(pem, "client"))
    for unproven in (False, recalld.TLS(ca=pem / "ca.crt"), showing(pem, "stranger")):
        with pytest.raises(recalld.UnavailableError):
            backend(mutual, unproven)


def test_http_has_the_same_tls(tls, mutual, pem):
    def ask(url, certificate=None):
        context = ssl.create_default_context(cafile=pem / "ca.crt")
        if certificate:
            context.load_cert_chain(pem / f"{certificate}.crt", pem / f"{certificate}.key")
        with HttpApi(url, tls=context) as api:
            return api.GetServerInfo().backend

    assert ask(tls.http_url) == ask(mutual.http_url, "client") == "postgres"
    in_clear = tls.http_url.replace("https:", "http:")
    for unproven in ([in_clear], [mutual.http_url], [mutual.http_url, "stranger"]):
        with pytest.raises(httpx.TransportError):
            ask(*unproven)


async def test_the_async_client_speaks_mutual_tls(mutual, pem):
    async with recalld.AsyncClient(mutual.address, tls=showing(pem, "client")) as client:
        assert (await client.remember("Prefers aisle seats")).created


def test_the_cli_speaks_mutual_tls(mutual, pem):
    info = ["info", "--json", "--address", mutual.address, "--tls-ca", pem / "ca.crt"]
    proof = ["--client-cert", pem / "client.crt", "--client-key", pem / "client.key"]
    assert json.loads(run_recalld(*info, *proof).stdout)["embedder"]["name"] == "hash"
    unproven = run_recalld(*info)
    assert unproven.returncode == 1
    assert mutual.address in unproven.stderr
