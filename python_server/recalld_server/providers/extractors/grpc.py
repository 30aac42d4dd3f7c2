"""Facts from an ExtractorService that the operator runs."""

import grpc

from recalld.v1.extractor_pb2 import ExtractRequest, ExtractResponse
from recalld.v1.extractor_pb2_grpc import ExtractorServiceStub
from recalld_server.providers.extractors.base import ExtractorError
from recalld_server.providers.grpc_channel import OPERATOR_CODES, ProviderChannel
from recalld_server.settings import Settings

_DOWN_CODES = ("UNAVAILABLE", *OPERATOR_CODES)
_LASTING_CODES = ("INVALID_ARGUMENT", "FAILED_PRECONDITION", *OPERATOR_CODES)


class GrpcExtractor:
    name = "grpc"
    model = ""

    def __init__(self, settings: Settings) -> None:
        self._timeout = settings.extractor_timeout
        self._channel = ProviderChannel(
            settings.extractor_address,
            settings.extractor_api_key,
            settings.extractor_tls_ca,
            flag="--extractor",
        )

    async def extract(self, request: ExtractRequest, answer: ExtractResponse) -> None:
        try:
            response = await ExtractorServiceStub(self._channel.connect()).Extract(
                request, timeout=self._timeout, metadata=self._channel.metadata
            )
        except grpc.aio.AioRpcError as error:
            # The status's details come from the other server, and may quote the messages.
            code = error.code().name
            raise ExtractorError(
                f"the call ended with {code}",
                is_down=code in _DOWN_CODES,
                retryable=code not in _LASTING_CODES,
            ) from None
        # grpcio gives None for a reply that it can't parse.
        if response is None:
            raise ExtractorError("the answer is not an ExtractResponse")
        answer.CopyFrom(response)

    async def close(self) -> None:
        await self._channel.close()
