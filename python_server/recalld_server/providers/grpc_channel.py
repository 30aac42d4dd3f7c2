"""The connection to a gRPC service that the operator runs."""

import ssl
from pathlib import Path

import grpc

from recalld_server.errors import StartupError
from recalld_server.providers.loopback import is_loopback

_OPTIONS = (
    # The default lets two minutes pass before a service that is back is tried again.
    ("grpc.max_reconnect_backoff_ms", 5000),
)
# What a service answers to every call, until its key or its address is changed.
OPERATOR_CODES = ("UNAUTHENTICATED", "PERMISSION_DENIED", "UNIMPLEMENTED")


class ProviderChannel:
    def __init__(self, address: str, api_key: str, tls_ca: str, *, flag: str) -> None:
        """`flag` is the start of the settings' names in messages, such as `--summarizer`."""
        self._address = address
        # An address may start with a resolver's name, as dns:///localhost:9000 does.
        host = address.rpartition("/")[2].rpartition(":")[0]
        self._options = (*_OPTIONS, ("grpc.enable_http_proxy", int(not is_loopback(host))))
        self._credentials = _credentials(tls_ca, flag)
        key = api_key.strip()
        if not (key.isascii() and key.isprintable()):
            raise StartupError(f"{flag}-api-key holds a character that gRPC can't carry")
        self.metadata = (("authorization", f"Bearer {key}"),) if key else ()
        self._channel: grpc.aio.Channel | None = None

    def connect(self) -> grpc.aio.Channel:
        """On first use, because a channel belongs to the event loop that it is made in."""
        if self._channel is None:
            self._channel = (
                grpc.aio.secure_channel(self._address, self._credentials, self._options)
                if self._credentials
                else grpc.aio.insecure_channel(self._address, self._options)
            )
        return self._channel

    async def close(self) -> None:
        if self._channel:
            await self._channel.close()


def _credentials(roots_path: str, flag: str) -> grpc.ChannelCredentials | None:
    if not roots_path:
        return None
    try:
        # gRPC would take any bytes now, and fail each call later.
        ssl.create_default_context(cafile=roots_path)
        return grpc.ssl_channel_credentials(Path(roots_path).read_bytes())
    except OSError as error:
        raise StartupError(
            f"{flag}-tls-ca: can't read PEM certificates from {roots_path}: {error}"
        ) from error
