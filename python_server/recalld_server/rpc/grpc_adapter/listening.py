"""The listen address: whether it is safe, whether it is free, and its TLS credentials."""

import ssl
from pathlib import Path

import grpc

from recalld_server.errors import StartupError
from recalld_server.rpc.addresses import check_exposure, free_address
from recalld_server.settings import Settings, split_address


def check_listening(settings: Settings) -> str:
    """Fails early and clearly. Returns the address, with a free port in place of port 0."""
    check_exposure("--listen", settings.listen, settings.auth)
    server_credentials(settings)
    _check_metrics_address(settings)
    return free_address("--listen", settings.listen)


def _check_metrics_address(settings: Settings) -> None:
    if settings.metrics_listen:
        _, port = split_address("--metrics-listen", settings.metrics_listen)
        highest = 65536 - settings.workers
        if not 0 < port <= highest:
            raise StartupError(f"--metrics-listen needs a port from 1 to {highest}, got {port}")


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
