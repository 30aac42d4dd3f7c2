"""The ranked sections of an assembled context. Each grows into the room that it is given."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from recalld_server.context.rendering import SEPARATOR, Meter

T = TypeVar("T")
# Stands where the message before a short one is not shown.
GAP = "- …"
_SHORT_BYTES = 24


class Remembered(NamedTuple):
    """A text that is shown as a memory."""

    text: str


# The keys of entries, and texts: what must not be shown a second time.
Shown = set[int | str | Remembered]


def is_short(text: str) -> bool:
    """Such as "Yes", whose meaning lies in the message before it."""
    return len(text.encode()) <= _SHORT_BYTES


@dataclass(slots=True)
class Candidate(Generic[T]):
    """Shown whole or not at all: a memory, a message, or a tool call with its results."""

    parts: dict[int, T]
    text: str
    cost: int
    shows: frozenset[str | Remembered]
    # It is a repeat if all of these are shown.
    alike: frozenset[str | Remembered]
    # Of its entries. A memory has none.
    keys: frozenset[int] = frozenset()
    # What this is an excerpt of.
    whole: "Candidate[T] | None" = None

    def repeats(self, shown: Shown) -> bool:
        return self.alike <= shown or not self.keys.isdisjoint(shown)


@dataclass
class RankedSection(Generic[T]):
    title: str
    meter: Meter
    # A section that gives up whatever this one shows.
    outranks: "RankedSection[Any] | None" = None
    # Best first.
    waiting: list[Candidate[T]] = field(default_factory=list)
    chosen: list[Candidate[T]] = field(default_factory=list)

    @property
    def wants_more(self) -> bool:
        return bool(self.waiting)

    @property
    def cost(self) -> int:
        return self._title_cost + sum(c.cost for c in self.chosen) if self.chosen else 0

    @property
    def _title_cost(self) -> int:
        return self.meter.text(f"{self.title}\n{SEPARATOR}")

    def offer(self, candidates: Iterable[Candidate[T]], shown: Shown) -> None:
        """Best first. Those that repeat what is shown, or a better one, are left out."""
        shown = set(shown)
        for candidate in candidates:
            if not candidate.repeats(shown):
                self.waiting.append(candidate)
                shown.update(candidate.keys, candidate.shows)

    async def grow(self, room: int) -> None:
        room -= 0 if self.chosen else self._title_cost
        skipped = []
        for candidate in self.waiting:
            if candidate.cost <= room:
                room -= candidate.cost
                self.chosen.append(candidate)
            else:
                skipped.append(candidate)
        self.waiting = skipped
        if self.outranks:
            self.outranks.drop_repeats({text for c in self.chosen for text in c.shows})

    def widen(self, room: int) -> None:
        """Shows whole what was an excerpt, best first."""
        for place, candidate in enumerate(self.chosen):
            if candidate.whole and (price := candidate.whole.cost - candidate.cost) <= room:
                room -= price
                self.chosen[place] = candidate.whole

    def cost_of_repeats(self, shown: Shown) -> int:
        return sum(c.cost for c in self.chosen if c.repeats(shown))

    def drop_repeats(self, shown: Shown) -> None:
        self.chosen = [c for c in self.chosen if not c.repeats(shown)]
        self.waiting = [c for c in self.waiting if not c.repeats(shown)]
