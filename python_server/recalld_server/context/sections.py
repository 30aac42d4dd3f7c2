"""The three sections of an assembled context. Each grows into the room that it is given."""

from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from recalld_server.context.active import (
    Group,
    cost_of,
    cut_to_fit,
    existing_pages,
    priced,
    source_keys,
)
from recalld_server.context.rendering import SEPARATOR, Meter
from recalld_server.db.pool import Database
from recalld_server.sessions.entries import read_texts, without_payload
from recalld_server.sessions.session import SessionRef

T = TypeVar("T")
# The keys of entries, and texts: what must not be shown a second time.
Shown = set[int | str]


@dataclass(slots=True)
class Candidate(Generic[T]):
    """Shown whole or not at all: a memory, a message, or a tool call with its results."""

    parts: dict[int, T]
    text: str
    cost: int
    contents: frozenset[str]
    # Of its entries. A memory has none.
    keys: frozenset[int] = frozenset()

    def repeats(self, shown: Shown) -> bool:
        return self.contents <= shown or not self.keys.isdisjoint(shown)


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
                shown.update(candidate.keys, candidate.contents)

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
            self.outranks.drop_repeats({text for c in self.chosen for text in c.contents})

    def cost_of_repeats(self, shown: Shown) -> int:
        return sum(c.cost for c in self.chosen if c.repeats(shown))

    def drop_repeats(self, shown: Shown) -> None:
        self.chosen = [c for c in self.chosen if not c.repeats(shown)]
        self.waiting = [c for c in self.waiting if not c.repeats(shown)]


def shown_by(items: Group) -> Shown:
    return {*(item.key for item in items), *(item.entry.content for item in items)}


class History:
    """First as far back as fits, and then in finer detail, newest first."""

    title = "# This conversation"

    def __init__(
        self,
        db: Database,
        session: SessionRef,
        meter: Meter,
        older: AsyncIterator[Group],
        outranks: list[RankedSection[Any]],
    ) -> None:
        self.wants_more = True
        self.items: Group = []
        self._db = db
        self._session = session
        self._meter = meter
        self._older = older
        self._next: Group | None = None
        self._outranks = outranks
        self._title_cost = meter.text(f"{self.title}{SEPARATOR}")

    @property
    def cost(self) -> int:
        return self._title_cost + cost_of(self.items) if self.items else 0

    async def take_newest_turn(self, room: int) -> None:
        room -= self._title_cost
        while group := await self._peek():
            if self.items and group[-1].entry.turn_id != self.items[-1].entry.turn_id:
                return
            if cost_of(group) > room:
                if not self.items and await cut_to_fit(group, room, self._meter):
                    self._take(group)
                    self.wants_more = False
                return
            room -= self._take(group)
            if group[0].entry.depth:
                return

    async def grow(self, room: int) -> None:
        if not self.wants_more:
            return
        room -= 0 if self.items else self._title_cost
        while (group := await self._peek()) and self._price(group) <= room:
            room -= self._take(group)
        if group is None:
            await self.open_summaries(room)

    async def open_summaries(self, room: int) -> None:
        place = len(self.items) - 1
        while place >= 0:
            item = self.items[place]
            if not item.entry.depth or item.entry.truncated:
                place -= 1
                continue
            keys = source_keys(item.entry, item.key)
            stored = await read_texts(existing_pages(self._db, self._session, keys))
            sources = await priced(stored, self._meter)
            if (price := self._price(sources) - item.cost) > room:
                return
            room -= price
            self._claim(sources)
            self.items[place : place + 1] = sources
            place += len(sources) - 1
        self.wants_more = self.wants_more and self._next is not None

    async def _peek(self) -> Group | None:
        if self._next is None:
            self._next = await anext(self._older, None)
            for item in self._next or ():
                item.entry = without_payload(item.entry)
        return self._next

    def _price(self, group: Group) -> int:
        """What moves here from another section gives back what it cost there."""
        shown = shown_by(group)
        return cost_of(group) - sum(other.cost_of_repeats(shown) for other in self._outranks)

    def _claim(self, group: Group) -> None:
        shown = shown_by(group)
        for other in self._outranks:
            other.drop_repeats(shown)

    def _take(self, group: Group) -> int:
        price = self._price(group)
        self._claim(group)
        self.items[:0] = group
        self._next = None
        return price
