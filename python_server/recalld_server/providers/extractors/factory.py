"""Opening the extractor that the settings name."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from recalld_server.errors import StartupError
from recalld_server.providers.extractors.base import Extractor
from recalld_server.providers.extractors.grpc import GrpcExtractor
from recalld_server.providers.extractors.openai import OpenAIExtractor
from recalld_server.settings import Settings


@asynccontextmanager
async def open_extractor(settings: Settings) -> AsyncIterator[Extractor | None]:
    extractor = _make(settings)
    try:
        yield extractor
    finally:
        if extractor:
            await extractor.close()


def _make(settings: Settings) -> Extractor | None:
    if settings.extractor == "openai":
        if not settings.extractor_model:
            raise StartupError("--extractor openai needs --extractor-model")
        return OpenAIExtractor(settings)
    if settings.extractor == "grpc":
        if not settings.extractor_address:
            raise StartupError("--extractor grpc needs --extractor-address")
        return GrpcExtractor(settings)
    return None
