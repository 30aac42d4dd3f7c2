"""The RPCs for sessions and their messages."""

from collections.abc import AsyncIterator

from recalld.v1 import persistent_memory_pb2 as api
from recalld.v1.persistent_memory_pb2_grpc import PersistentMemoryServiceServicer
from recalld_server.rpc.methods import READ, WRITE, Servicer, requires


class PersistentMemoryService(Servicer, PersistentMemoryServiceServicer):
    descriptor = api.DESCRIPTOR.services_by_name["PersistentMemoryService"]

    @requires(WRITE)
    async def PushTurn(self, request: api.PushTurnRequest, _: object) -> api.PushTurnResponse:
        return await self.app.session_writes.push_turn(request)

    @requires(WRITE)
    async def Ingest(self, request: api.IngestRequest, _: object) -> api.IngestResponse:
        return await self.app.session_writes.ingest(request)

    @requires(READ)
    def Hydrate(self, request: api.HydrateRequest, _: object) -> AsyncIterator[api.HydrateResponse]:
        return self.app.session_reads.hydrate(request)

    @requires(WRITE)
    async def PopMessage(self, request: api.PopMessageRequest, _: object) -> api.PopMessageResponse:
        return await self.app.session_writes.pop_message(request)

    @requires(WRITE)
    async def RedactMessages(
        self, request: api.RedactMessagesRequest, _: object
    ) -> api.RedactMessagesResponse:
        return await self.app.redactor.redact_messages(request)

    @requires(WRITE)
    async def Clear(self, request: api.ClearRequest, _: object) -> api.ClearResponse:
        return await self.app.session_writes.clear(request)

    @requires(READ)
    async def ListSessions(
        self, request: api.ListSessionsRequest, _: object
    ) -> api.ListSessionsResponse:
        return await self.app.session_reads.list_sessions(request)

    @requires(READ)
    async def GetStats(self, request: api.GetStatsRequest, _: object) -> api.GetStatsResponse:
        return await self.app.session_reads.get_stats(request)

    @requires(READ)
    async def Flush(self, request: api.FlushRequest, _: object) -> api.FlushResponse:
        return await self.app.backlog.flush(request)
