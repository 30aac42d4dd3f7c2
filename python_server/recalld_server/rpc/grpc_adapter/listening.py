"""The listen address: whether it is safe, whether it is free, and its TLS credentials."""

import errno
import ipaddress
import socket
import ssl
from pathlib import Path

import grpc

from recalld_server.errors import StartupError
from recalld_server.settings import Settings, split_address


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def check_listening(settings: Settings) -> str:
    """Fails early and clearly. Returns the address, with a free port in place of port 0."""
    host, port = split_address("--listen", settings.listen)
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise StartupError(f"--listen: can't resolve {host!r}: {error}") from error
    if settings.auth == "auto" and not all(
        ipaddress.ip_address(f[4][0]).is_loopback for f in found
    ):
        raise StartupError(
            f"{settings.listen} can be reached from other machines, so choose how callers are"
            " authenticated: `--auth keys` (make one with `recalld keys create`), or `--auth none`"
            " if a service mesh does it"
        )
    server_credentials(settings)
    _check_metrics_address(settings)
    family, _, _, _, address = found[0]
    with socket.socket(family) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(address)
        except OSError as error:
            busy = error.errno == errno.EADDRINUSE
            raise cannot_listen(settings.listen, "" if busy else error.strerror or "") from error
        return join_address(host, probe.getsockname()[1])


def _check_metrics_address(settings: Settings) -> None:
    if settings.metrics_listen:
        _, port = split_address("--metrics-listen", settings.metrics_listen)
        highest = 65536 - settings.workers
        if not 0 < port <= highest:
            raise StartupError(f"--metrics-listen needs a port from 1 to {highest}, got {port}")


def cannot_listen(address: str, why: str = "") -> StartupError:
    return StartupError(
        f"can't listen on {address}: {why or 'the port is already in use'}."
        " Stop what holds it, or choose another address with --listen"
    )


def server_credentials(settings: Settings) -> grpc.ServerCredentials | None:
    cert, key, roots = settings.tls_cert, settings.tls_key, settings.tls_client_ca
    if not (cert or key or roots):
        return None
    if not (cert and key):
        raise StartupError("TLS needs both --tls-cert and --tls-key")
    try:
        # gRPC would report a bad file only as a failure to bind.
        trial = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        trial.load_cert_chain(cert, key, password="")
        if roots:
            trial.load_verify_locations(roots)
    except OSError as error:
        raise StartupError(
            "--tls-cert, --tls-key and --tls-client-ca must name readable PEM files, with an"
            f" unencrypted key that fits the certificate: {error}"
        ) from error
    return grpc.ssl_server_credentials(
        [(Path(key).read_bytes(), Path(cert).read_bytes())],
        root_certificates=Path(roots).read_bytes() if roots else None,
        require_client_auth=bool(roots),
    )
