"""Shares the event loop among orgs, and keeps it free enough to refuse calls quickly.

grpcio delivers one call in every few turns of the event loop. When the loop is the bottleneck,
calls wait inside gRPC, in order of arrival, while only a few are counted as in flight. So, at
intervals, new calls are put in a queue here, and a few are started whenever arrivals pause, with
orgs in turn. gRPC can then deliver all that it holds. This ends once the queue stays empty.
"""

import asyncio
from time import perf_counter

from recalld_server.shares import Turns

_SECONDS_BETWEEN_CHECKS = 0.1
# Calls that never wait for anything don't overlap, however many are queued.
_SECONDS_BETWEEN_CHECKS_ALONE = 2.0
# One org's queue of up to this many calls needs no pacing, which costs a little throughput.
_SHORT_QUEUE = 64
# More than one, because a busy machine can make a pause by holding up gRPC's threads.
_CALM_PAUSES = 2
# A pause is some turns without an arrival, a sleep in which gRPC's threads can run, and as many
# turns again. A call needs several turns to arrive, and one long turn can use up the whole sleep.
_PAUSE_TURNS = 6
_PAUSE_SECONDS = 0.001
# How many start at a pause is adjusted, so that the loop's longest turn is within these seconds.
_FIRST_BATCH, _LARGEST_BATCH = 2, 64
_SHORT_TURN, _LONG_TURN = 0.005, 0.01
# Between two pauses, this many calls of orgs that have no queue may pass the others' queues.
_PASSES = 8
# Some calls are served even if arrivals never pause.
_MOST_ARRIVALS_BETWEEN_STARTS = 128


class Pacer:
    def __init__(self) -> None:
        # Set when a call is refused.
        self.refusing = False
        self._queue = Turns()
        self._task: asyncio.Task[None] | None = None
        self._checked_at = perf_counter()
        self._arrivals = 0
        self._passes_left = 0

    def arrive(self, now: float, in_flight: int) -> bool:
        """Notes a call, whether or not it will be refused. True if it must `wait`."""
        if self._task:
            self._arrivals += 1
            return True
        interval = _SECONDS_BETWEEN_CHECKS if in_flight > 1 else _SECONDS_BETWEEN_CHECKS_ALONE
        if now - self._checked_at > interval:
            self._task = asyncio.create_task(self._pace())
        return False

    async def wait(self, org: str, *, started: bool = False) -> None:
        """A stream that has `started` holds memory, and so goes before its org's new calls."""
        if not self._task:
            return
        if self._passes_left and self._queue.orgs and org not in self._queue.orgs:
            self._passes_left -= 1
        else:
            await self._queue.join(org, first=started)

    async def _pace(self) -> None:
        try:
            calm_pauses, was_full, batch = 0, False, _FIRST_BATCH
            while calm_pauses < _CALM_PAUSES or self._queue.orgs:
                self.refusing, self._passes_left = False, _PASSES
                calm = calm_pauses >= _CALM_PAUSES
                longest_turn = await self._next_pause(timed=not calm)
                if longest_turn > _LONG_TURN:
                    batch = max(batch // 2, 1)
                elif longest_turn < _SHORT_TURN and was_full:
                    batch = min(batch + 1, _LARGEST_BATCH)
                waiting = len(self._queue)
                was_full = waiting > batch
                contended = was_full and len(self._queue.orgs) > 1
                crowded = self.refusing or contended or waiting > _SHORT_QUEUE
                calm_pauses = 0 if crowded else calm_pauses + 1
                self._start(batch)
        finally:
            self._task, self._checked_at = None, perf_counter()
            self._start(len(self._queue))

    async def _next_pause(self, *, timed: bool) -> float:
        """Returns the seconds of the loop's longest turn. Untimed, it waits for one turn only."""
        self._arrivals = quiet_turns = 0
        longest = 0.0
        while (seen := self._arrivals) < _MOST_ARRIVALS_BETWEEN_STARTS:
            before = perf_counter()
            await asyncio.sleep(_PAUSE_SECONDS if quiet_turns == _PAUSE_TURNS else 0)
            longest = max(longest, perf_counter() - before)
            quiet_turns = quiet_turns + 1 if self._arrivals == seen else 0
            if not timed or quiet_turns > 2 * _PAUSE_TURNS:
                break
        return longest

    def _start(self, count: int) -> None:
        while count and self._queue.orgs:
            count -= self._queue.serve(next(iter(self._queue.orgs)))
