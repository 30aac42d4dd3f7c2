"""The RPCs for summaries of text that is not stored."""

from recalld.v1 import summarizer_pb2 as api
from recalld.v1.summarizer_pb2_grpc import SummarizerServiceServicer
from recalld_server.rpc.methods import READ, WRITE, Servicer, requires


class SummarizerService(Servicer, SummarizerServiceServicer):
    descriptor = api.DESCRIPTOR.services_by_name["SummarizerService"]

    # It stores nothing, but may spend money on a model.
    @requires(WRITE)
    async def Summarize(self, request: api.SummarizeRequest, _: object) -> api.SummarizeResponse:
        return await self.app.summarizing.summarize(request)

    @requires(READ)
    async def GetSummarizerInfo(
        self, request: api.GetSummarizerInfoRequest, _: object
    ) -> api.GetSummarizerInfoResponse:
        return await self.app.summarizing.get_info(request)
