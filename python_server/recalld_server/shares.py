"""How orgs share what a process has: amounts that are refused, and slots that are waited for."""

import asyncio
from collections import deque
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


class Shares:
    """An org may hold no more than is left free of twice the limit.

    So an org alone gets the whole limit, two busy ones get two thirds of it each, and something
    is left for the next. No org's share has to be known in advance, or taken back.
    """

    def __init__(self, limit: int) -> None:
        self.total = 0
        self._bound = 2 * limit
        self._held: dict[str, int] = {}

    def fits(self, org: str, amount: int) -> bool:
        """An org that holds nothing may take any one amount, while anything is free."""
        if held := self._held.get(org):
            return held + amount <= self._bound - self.total - amount
        return self.total < self._bound

    def add(self, org: str, amount: int) -> None:
        """A negative amount gives back."""
        self.total += amount
        if held := self._held.pop(org, 0) + amount:
            self._held[org] = held


class Turns:
    """Waiting tasks, by org. The org that was last served goes to the end of `orgs`."""

    def __init__(self) -> None:
        self.orgs: dict[str, deque[asyncio.Future[None]]] = {}

    def __len__(self) -> int:
        return sum(map(len, self.orgs.values()))

    def join(self, org: str, *, first: bool = False) -> asyncio.Future[None]:
        turn = asyncio.get_running_loop().create_future()
        queue = self.orgs.setdefault(org, deque())
        queue.insert(0 if first else len(queue), turn)
        return turn

    def serve(self, org: str) -> bool:
        """Wakes the org's first task. False if all of its tasks have been cancelled."""
        queue = self.orgs.pop(org)
        while queue and queue[0].cancelled():
            queue.popleft()
        if not queue:
            return False
        queue.popleft().set_result(None)
        if queue:
            self.orgs[org] = queue
        return True

    def leave(self, org: str, turn: asyncio.Future[None]) -> None:
        if turn in (queue := self.orgs.get(org, deque())):
            queue.remove(turn)
            if not queue:
                del self.orgs[org]


class Slots:
    """A semaphore that gives a free slot to the waiting org that holds the fewest.

    A slot can't be taken back, so the last `reserved` go only to orgs that hold none.
    """

    def __init__(self, size: int, reserved: int) -> None:
        self._free = size
        self._reserved = reserved
        self._held: dict[str, int] = {}
        self._waiting = Turns()

    def take_if_free(self, org: str) -> bool:
        if taken := self._may_take(org):
            self._count(org, 1)
        return taken

    async def wait(self, org: str) -> None:
        """Takes a slot, after `take_if_free` has failed."""
        turn = self._waiting.join(org)
        try:
            await turn
        except asyncio.CancelledError:
            if turn.cancelled():
                self._waiting.leave(org, turn)
            else:
                self.release(org)
            raise

    def release(self, org: str) -> None:
        self._count(org, -1)
        while self._waiting.orgs:
            fewest = min(self._waiting.orgs, key=lambda waiting: self._held.get(waiting, 0))
            if not self._may_take(fewest):
                return
            if self._waiting.serve(fewest):
                self._count(fewest, 1)

    def _may_take(self, org: str) -> bool:
        return self._free > (self._reserved if org in self._held else 0)

    def _count(self, org: str, change: int) -> None:
        self._free -= change
        if held := self._held.pop(org, 0) + change:
            self._held[org] = held


def orgs_in_turn(rows: Iterable[tuple[str, T]]) -> list[T]:
    """Every org's first item, then every org's second, and so on."""
    counts: dict[str, int] = {}
    placed = []
    for org, item in rows:
        counts[org] = counts.get(org, 0) + 1
        placed.append((counts[org], item))
    return [item for _, item in sorted(placed, key=lambda pair: pair[0])]
