"""Summaries from a SummarizerService that the operator runs."""

import ssl
from collections.abc import Sequence
from pathlib import Path

import grpc

from recalld.v1.common_pb2 import Entry
from recalld.v1.summarizer_pb2 import SummarizeRequest, SummaryKind
from recalld.v1.summarizer_pb2_grpc import SummarizerServiceStub
from recalld_server.errors import StartupError
from recalld_server.providers.summarizers.base import SummarizerError, excerpts
from recalld_server.settings import MIB, Settings
from recalld_server.speech.speakers import role_of, text_of

# What a gRPC server takes by default.
_REQUEST_BYTES = 4 * MIB
# At four bytes a character, this leaves a quarter of the request for the other fields.
_SENT_CHARS = _REQUEST_BYTES * 3 // 16
_OPTIONS = (
    # The default lets two minutes pass before a summarizer that is back is tried again.
    ("grpc.max_reconnect_backoff_ms", 5000),
)


class GrpcSummarizer:
    name = "grpc"
    model = ""

    def __init__(self, settings: Settings) -> None:
        self._address = settings.summarizer_address
        self._timeout = settings.summarizer_timeout
        self._credentials = _credentials(settings.summarizer_tls_ca)
        key = settings.summarizer_api_key.strip()
        if not (key.isascii() and key.isprintable()):
            raise StartupError("--summarizer-api-key holds a character that gRPC can't carry")
        self._metadata = (("authorization", f"Bearer {key}"),) if key else ()
        self._channel: grpc.aio.Channel | None = None

    async def summarize(
        self, entries: Sequence[Entry], kind: "SummaryKind.ValueType", max_tokens: int
    ) -> str:
        request = SummarizeRequest(kind=kind, max_tokens=max_tokens)
        for entry, content in excerpts(entries, _SENT_CHARS):
            sent = request.entries.add()
            sent.CopyFrom(entry)
            sent.ClearField("payload_json")
            sent.ClearField("embedding")
            sent.role, sent.content = role_of(entry), content
            sent.truncated |= content != text_of(entry)
            if sent.role != entry.role:
                # The name is that of the user whose message wraps the tool's output.
                sent.ClearField("name")
        if request.ByteSize() > _REQUEST_BYTES:
            raise SummarizerError("the entries are too many for one request")
        try:
            response = await SummarizerServiceStub(self._connect()).Summarize(
                request, timeout=self._timeout, metadata=self._metadata
            )
        except grpc.aio.AioRpcError as error:
            # The status's details come from the other server, and may quote the entries.
            raise SummarizerError(f"the call ended with {error.code().name}") from None
        # grpcio gives None for a reply that it can't parse.
        if response is None:
            raise SummarizerError("the answer is not a SummarizeResponse")
        return response.summary

    async def close(self) -> None:
        if self._channel:
            await self._channel.close()

    def _connect(self) -> grpc.aio.Channel:
        """On first use, because a channel belongs to the event loop that it is made in."""
        if self._channel is None:
            self._channel = (
                grpc.aio.secure_channel(self._address, self._credentials, _OPTIONS)
                if self._credentials
                else grpc.aio.insecure_channel(self._address, _OPTIONS)
            )
        return self._channel


def _credentials(roots_path: str) -> grpc.ChannelCredentials | None:
    if not roots_path:
        return None
    try:
        # gRPC would take any bytes now, and fail each call later.
        ssl.create_default_context(cafile=roots_path)
        return grpc.ssl_channel_credentials(Path(roots_path).read_bytes())
    except OSError as error:
        raise StartupError(
            f"--summarizer-tls-ca: can't read PEM certificates from {roots_path}: {error}"
        ) from error
