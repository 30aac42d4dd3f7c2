"""The RPCs for stores and memories."""

from collections.abc import AsyncIterator
from typing import Any

from recalld.v1 import memory_store_pb2 as api
from recalld.v1.memory_store_pb2_grpc import MemoryStoreServiceServicer
from recalld_server.rpc.methods import ADMIN, READ, WRITE, Servicer, requires


class MemoryStoreService(Servicer, MemoryStoreServiceServicer):
    descriptor = api.DESCRIPTOR.services_by_name["MemoryStoreService"]

    @requires(WRITE)
    async def GetOrCreateDefaultStore(
        self, request: api.GetOrCreateDefaultStoreRequest, _: object
    ) -> api.GetOrCreateDefaultStoreResponse:
        return await self.app.stores.get_or_create_default(request)

    @requires(WRITE, org_wide=True)
    async def CreateStore(
        self, request: api.CreateStoreRequest, _: object
    ) -> api.CreateStoreResponse:
        return await self.app.stores.create(request)

    @requires(READ)
    async def GetStore(self, request: api.GetStoreRequest, _: object) -> api.GetStoreResponse:
        return await self.app.stores.get(request)

    @requires(READ)
    async def ListStores(self, request: api.ListStoresRequest, _: object) -> api.ListStoresResponse:
        return await self.app.stores.list(request)

    @requires(WRITE, org_wide=True)
    async def UpdateStore(
        self, request: api.UpdateStoreRequest, _: object
    ) -> api.UpdateStoreResponse:
        return await self.app.stores.update(request)

    @requires(ADMIN, org_wide=True)
    async def DeleteStore(
        self, request: api.DeleteStoreRequest, _: object
    ) -> api.DeleteStoreResponse:
        return await self.app.stores.delete(request)

    @requires(WRITE)
    async def Remember(self, request: api.RememberRequest, _: object) -> api.RememberResponse:
        return await self.app.memory_writes.remember(request)

    @requires(WRITE)
    async def BatchRemember(
        self, request: api.BatchRememberRequest, _: object
    ) -> api.BatchRememberResponse:
        return await self.app.memory_writes.batch_remember(request)

    @requires(WRITE)
    async def UpdateMemory(
        self, request: api.UpdateMemoryRequest, _: object
    ) -> api.UpdateMemoryResponse:
        return await self.app.memory_updates.update(request)

    @requires(READ)
    async def GetMemory(self, request: api.GetMemoryRequest, _: object) -> api.GetMemoryResponse:
        return await self.app.memory_reads.get(request)

    @requires(READ)
    async def GetImage(self, request: api.GetImageRequest, _: object) -> api.GetImageResponse:
        return await self.app.memory_reads.get_image(request)

    @requires(READ)
    async def ListMemories(
        self, request: api.ListMemoriesRequest, _: object
    ) -> api.ListMemoriesResponse:
        return await self.app.memory_reads.list(request)

    @requires(READ)
    def Recall(self, request: api.RecallRequest, _: object) -> AsyncIterator[api.RecallResponse]:
        return self.app.recall.recall(request)

    @requires(WRITE)
    async def Forget(self, request: api.ForgetRequest, _: object) -> api.ForgetResponse:
        if request.redact_sources:
            return await self.app.redactor.forget(request)
        return await self.app.memory_writes.forget(request)

    @requires(READ)
    async def CountActive(
        self, request: api.CountActiveRequest, caller: Any
    ) -> api.CountActiveResponse:
        return await self.app.memory_reads.count_active(request, caller)

    @requires(READ)
    async def GetHistory(self, request: api.GetHistoryRequest, _: object) -> api.GetHistoryResponse:
        return await self.app.memory_reads.get_history(request)

    @requires(WRITE)
    async def RenewMemories(
        self, request: api.RenewMemoriesRequest, _: object
    ) -> api.RenewMemoriesResponse:
        return await self.app.memory_writes.renew(request)

    @requires(READ)
    async def ListPaths(self, request: api.ListPathsRequest, _: object) -> api.ListPathsResponse:
        return await self.app.memory_reads.list_paths(request)

    @requires(WRITE)
    async def ExtractMemories(
        self, request: api.ExtractMemoriesRequest, _: object
    ) -> api.ExtractMemoriesResponse:
        return await self.app.extraction.on_request.extract(request)
