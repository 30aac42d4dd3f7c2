"""Makes gRPC deliver the calls that it has queued, so that they can be counted and refused.

grpcio delivers one call in every few turns of the event loop. When the loop is the bottleneck,
calls wait inside gRPC while only a few are counted as in flight. So, at intervals, new calls are
put in a queue here, and a few are started whenever arrivals pause. gRPC can then deliver all that
it holds, and refusals are quick. This ends once the queue has stayed short with nothing refused.
"""

import asyncio
from collections import deque
from time import perf_counter

_SECONDS_BETWEEN_CHECKS = 0.25
# Calls that never wait for anything don't overlap, however many are queued.
_SECONDS_BETWEEN_CHECKS_ALONE = 2.0
_SHORT_QUEUE = 64
# More than one, because a busy machine can make a pause by holding up gRPC's threads.
_PAUSES_WITH_A_SHORT_QUEUE = 3
_PAUSE_TURNS = 8
_PAUSE_SECONDS = 0.001
# How many start at a pause is adjusted, so that the next pause comes within this range of seconds.
_FIRST_BATCH, _LARGEST_BATCH = 8, 128
_SHORT_ROUND, _LONG_ROUND = 0.05, 0.1
# Some calls are served even if arrivals never pause.
_MOST_ARRIVALS_BETWEEN_STARTS = 128


class Pacer:
    def __init__(self, max_calls: int) -> None:
        self._max_calls = max_calls
        self._refusing = False
        self._queue: deque[asyncio.Future[None]] = deque()
        self._pacing: asyncio.Task[None] | None = None
        self._checked_at = perf_counter()
        self._arrivals = 0
        self._arrived_at = 0.0

    def arrive(self, now: float, in_flight: int) -> bool:
        """Notes a call, whether or not it will be refused. True if it must `wait`."""
        if self._pacing:
            self._arrivals += 1
            self._refusing = in_flight > self._max_calls
            self._arrived_at = now
            return True
        interval = _SECONDS_BETWEEN_CHECKS if in_flight > 1 else _SECONDS_BETWEEN_CHECKS_ALONE
        if now - self._checked_at > interval:
            self._arrived_at = now
            self._pacing = asyncio.create_task(self._pace())
        return False

    def wait(self) -> asyncio.Future[None]:
        self._queue.append(turn := asyncio.get_running_loop().create_future())
        return turn

    async def _pace(self) -> None:
        try:
            short_for, batch = 0, _FIRST_BATCH
            await self._next_pause()
            while short_for < _PAUSES_WITH_A_SHORT_QUEUE:
                started, was_full = perf_counter(), len(self._queue) > batch
                self._start(batch)
                await self._next_pause()
                if (seconds := perf_counter() - started) > _LONG_ROUND:
                    batch = max(batch // 2, 1)
                elif seconds < _SHORT_ROUND and was_full:
                    batch = min(batch * 2, _LARGEST_BATCH)
                crowded = len(self._queue) > _SHORT_QUEUE or self._refusing
                short_for, self._refusing = 0 if crowded else short_for + 1, False
        finally:
            self._pacing, self._checked_at = None, perf_counter()
            self._start(len(self._queue))

    async def _next_pause(self) -> None:
        self._arrivals = quiet_turns = 0
        while (seen := self._arrivals) < _MOST_ARRIVALS_BETWEEN_STARTS:
            if quiet_turns < _PAUSE_TURNS:
                await asyncio.sleep(0)
            elif quiet_turns == _PAUSE_TURNS or perf_counter() - self._arrived_at < _PAUSE_SECONDS:
                await asyncio.sleep(_PAUSE_SECONDS)
            else:
                return
            quiet_turns = quiet_turns + 1 if self._arrivals == seen else 0

    def _start(self, count: int) -> None:
        while count and self._queue:
            if not (turn := self._queue.popleft()).cancelled():
                turn.set_result(None)
                count -= 1
