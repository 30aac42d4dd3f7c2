"""The calls that came over HTTP, so that a stopping server can end them with a status."""

import asyncio

from google.rpc import code_pb2, status_pb2

from recalld_server.rpc.gate import Call, Gate


class RunningCalls:
    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        self._timers: set[asyncio.Timeout] = set()
        self._end: float | None = None

    async def serve(self, call: Call) -> None:
        timer = asyncio.timeout_at(self._end)
        try:
            async with timer:
                self._timers.add(timer)
                await self.gate.serve(call)
        except TimeoutError:
            problem = "the server stopped before the call was done"
            call.failure = status_pb2.Status(code=code_pb2.UNAVAILABLE, message=problem)
        finally:
            self._timers.discard(timer)

    def end_within(self, seconds: float) -> None:
        self._end = asyncio.get_running_loop().time() + seconds
        for timer in self._timers:
            timer.reschedule(self._end)
