"""The connection to a gRPC service that the operator runs."""

import ssl
from pathlib import Path

import grpc

from recalld_server.errors import StartupError

_OPTIONS = (
    # The default lets two minutes pass before a service that is back is tried again.
    ("grpc.max_reconnect_backoff_ms", 5000),
)


class ProviderChannel:
    def __init__(self, address: str, api_key: str, tls_ca: str, *, flag: str) -> None:
        """`flag` is the start of the settings' names in messages, such as `--summarizer`."""
        self._address = address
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
                grpc.aio.secure_channel(self._address, self._credentials, _OPTIONS)
                if self._credentials
                else grpc.aio.insecure_channel(self._address, _OPTIONS)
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
