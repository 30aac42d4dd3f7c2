"""A few calls run at once, and the others wait here, where their wait can be seen and bounded."""

import asyncio
from collections import deque
from time import monotonic, process_time, thread_time

from recalld_server.background import foreground_work
from recalld_server.quotas import Slots

# For one org. As many again are for orgs that have no running call.
_RUNNING_CALLS = 4
_SLOT_SECONDS = 1.0
# Whether the loop is idle is judged in each tick, and whether it has time to spare in each period.
_TICK, _PERIOD = 0.002, 0.01
# Starts are suspended when the loop has used this much CPU time without catching up.
_BUSY_SECONDS = 0.05
# They resume when the process has used this much without finishing a call, even in a flood.
_SUSPENDED_SECONDS = 0.1
# Taking a call into the queue may use this much more, so that one org's burst is taken in whole.
_ARRIVAL_SECONDS = 0.0005
# If one org has so many calls waiting, and no other has any, only its starts are suspended.
_BURST_CALLS = 16
# More than the passes of the loop that a call takes to arrive.
_QUIET_TICKS = 6


class RunQueue(Slots):
    """The slots of running calls.

    A slot is for a call that needs the CPU. When the loop has time to spare and no thread computes
    for a call, the running calls must be waiting for something else, such as a provider or a lock.
    They then go on without slots.

    grpcio delivers one call in every few passes of the event loop. While the loop is busy, new
    calls queue inside gRPC, unseen and in order of arrival. So a loop that stays busy suspends
    starts, until gRPC has delivered what it holds.
    """

    def __init__(self) -> None:
        super().__init__(2 * _RUNNING_CALLS, reserved=_RUNNING_CALLS)
        # All calls so far, including refused ones.
        self.arrivals = 0
        self._running: dict[object, tuple[str, float]] = {}
        # When calls last left the queue, since it was last empty.
        self._starts: deque[float] = deque(maxlen=8 * _RUNNING_CALLS)
        self._suspended = False
        # On the CPU clock of the loop, and on that of `_cpu_beside_arrivals`.
        self._suspend_at = self._resume_at = 0.0
        self._overlapped_at = 0.0
        self._watcher: asyncio.Task[None] | None = None

    def __len__(self) -> int:
        # The metrics' thread calls this, so it must not iterate over what the loop changes.
        return sum(map(len, list(self._waiting.values())))

    def expected_wait(self, org: str) -> float:
        """Each other org starts one call for each of this org's."""
        if not (own := len(self._waiting.get(org, ()))) or not self._starts:
            return 0.0
        ahead = sum(min(len(queue), own) for queue in self._waiting.values())
        return ahead * (monotonic() - self._starts[0]) / max(len(self._starts), _RUNNING_CALLS)

    async def enter(self, call: object, org: str, seconds: float | None, *, first: bool) -> None:
        """Raises TimeoutError after `seconds`."""
        if self._held:
            self._overlapped_at = monotonic()
            self._watcher = self._watcher or asyncio.create_task(self._watch())
        if not self.take_if_free(org):
            if not self._waiting:
                self._starts.clear()
                self._starts.append(monotonic())
            async with asyncio.timeout(seconds):
                await self.wait(org, first=first)
            self._starts.append(monotonic())
        self._running[call] = org, monotonic()

    def leave(self, call: object) -> None:
        if slot := self._running.pop(call, None):
            if self._is_suspended_for(slot[0]):
                self._resume_at = self._cpu_beside_arrivals() + _SUSPENDED_SECONDS
            self.release(slot[0])

    def _may_take(self, org: str) -> bool:
        return not self._is_suspended_for(org) and super()._may_take(org)

    def _is_suspended_for(self, org: str) -> bool:
        return self._suspended and (
            org in self._waiting or len(self._waiting) > 1 or len(self) < _BURST_CALLS
        )

    def _cpu_beside_arrivals(self) -> float:
        is_one_org = len(self._waiting) == 1
        return process_time() - len(self) * _ARRIVAL_SECONDS * is_one_org

    def _resume(self) -> None:
        self._suspended, self._suspend_at = False, thread_time() + _BUSY_SECONDS

    async def _watch(self) -> None:
        """Runs only while calls overlap, so that a single client doesn't pay for it."""
        now, period_start, period_cpu = monotonic(), monotonic(), thread_time()
        self._resume()
        quiet_ticks = free_ticks = 0
        while self._waiting or self._suspended or now - self._overlapped_at < _SLOT_SECONDS:
            arrivals, idle = self.arrivals, await _tick()
            now, loop_cpu = monotonic(), thread_time()
            # A loop that waits for a thread's GIL looks idle, but takes calls no faster.
            free = idle and not foreground_work
            quiet_ticks = quiet_ticks + 1 if self.arrivals == arrivals else 0
            free_ticks = free_ticks + free if self._suspended else 0
            # One free tick with arrivals proves little: gRPC's threads may have been held up.
            # So does one with calls under way, whose statements may be what held them up.
            settled = (quiet_ticks and not self._running) if self._suspended else not self._waiting
            caught_up = free and settled
            overdue = self._suspended and self._cpu_beside_arrivals() > self._resume_at
            if caught_up or overdue or max(quiet_ticks, free_ticks) >= _QUIET_TICKS:
                self._resume()
            elif not self._suspended and loop_cpu > self._suspend_at:
                self._suspended = True
                self._resume_at = self._cpu_beside_arrivals() + _SUSPENDED_SECONDS
            if idle and now - period_start >= _PERIOD:
                spare = free and loop_cpu - period_cpu < 0.7 * (now - period_start)
                for call, (_, since) in list(self._running.items()):
                    if spare or now - since > _SLOT_SECONDS:
                        self.leave(call)
                period_start, period_cpu = now, loop_cpu
            self._hand_out()
        self._watcher = None


async def _tick() -> bool:
    """True if the loop was mostly idle. If it wakes late, the machine had no time to spare."""
    before, cpu = monotonic(), thread_time()
    await asyncio.sleep(_TICK)
    seconds = monotonic() - before
    return seconds < 2 * _TICK and thread_time() - cpu < seconds / 2
