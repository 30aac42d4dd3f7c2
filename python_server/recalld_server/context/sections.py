"""The ranked sections of an assembled context. Each grows into the room that it is given."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from recalld_server.profile.naming import ShownKey
from recalld_server.sessions.rendering import SEPARATOR, Meter

T = TypeVar("T")

# Stands where the message before a short one is not shown.
GAP = "- …"
_SHORT_BYTES = 24
_SHARING_ROUNDS = 3


class Remembered(NamedTuple):
    """A text that is shown as a memory."""

    text: str


# Keys and folded texts: what must not be shown a second time.
Shown = set[ShownKey | str | Remembered]


def is_short(text: str) -> bool:
    """Such as "Yes", whose meaning lies in the message before it."""
    return len(text) <= _SHORT_BYTES and len(text.encode()) <= _SHORT_BYTES


@dataclass(slots=True)
class Candidate(Generic[T]):
    """Shown whole or not at all: a memory, a message, or a tool call with its results."""

    parts: dict[int, T]
    text: str
    cost: int
    shows: frozenset[str | Remembered]
    # It is a repeat if all of these are shown.
    alike: frozenset[str | Remembered]
    keys: frozenset[ShownKey]
    # For an excerpt: gives a longer one, of about so many tokens.
    longer: "Callable[[int], Candidate[T]] | None" = None

    def repeats(self, shown: Shown) -> bool:
        return self.alike <= shown or not self.keys.isdisjoint(shown)


class Section(Protocol):
    @property
    def wants_more(self) -> bool: ...

    @property
    def cost(self) -> int: ...

    async def grow(self, room: int) -> None: ...


@dataclass
class RankedSection(Generic[T]):
    title: str
    meter: Meter
    # A section that gives up whatever this one shows.
    outranks: "RankedSection[Any] | None" = None
    # Best first.
    waiting: list[Candidate[T]] = field(default_factory=list)
    chosen: list[Candidate[T]] = field(default_factory=list)
    # Those that the profile shows, and the place of each that was offered.
    in_profile: list[Candidate[T]] = field(default_factory=list)
    _places: dict[frozenset[ShownKey], int] = field(default_factory=dict)

    @property
    def wants_more(self) -> bool:
        return bool(self.waiting)

    @property
    def cost(self) -> int:
        return self._cost_of(self.chosen)

    @property
    def full_cost(self) -> int:
        return self._cost_of(self.chosen + self.waiting)

    @property
    def shown(self) -> Shown:
        candidates = self.chosen + self.in_profile
        return {own for candidate in candidates for own in (*candidate.keys, *candidate.shows)}

    def offer(self, candidates: Iterable[Candidate[T]], shown: Shown) -> None:
        """Best first. Those that repeat what is shown, or a better one, are left out."""
        self.waiting, self.chosen, self.in_profile, shown = [], [], [], set(shown)
        for candidate in candidates:
            if not candidate.repeats(shown):
                self._places[candidate.keys] = len(self.waiting)
                self.waiting.append(candidate)
                shown.update(candidate.keys, candidate.shows)

    @property
    def relevant(self) -> list[Candidate[T]]:
        """All that the context shows, here or in the profile, best first."""
        return sorted(self.chosen + self.in_profile, key=lambda own: self._places[own.keys])

    def leave_to_profile(self, shown: Shown) -> None:
        self.in_profile += [own for own in self.waiting if own.repeats(shown)]
        self.waiting = [own for own in self.waiting if not own.repeats(shown)]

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
            self.outranks.drop_repeats(self.shown)

    def widen(self, room: int) -> None:
        """Shows more of what is an excerpt, best first."""
        for place, candidate in enumerate(self.chosen):
            if candidate.longer and 4 * room > candidate.cost:
                longer = candidate.longer(candidate.cost + room)
                if 0 < (price := longer.cost - candidate.cost) <= room:
                    room -= price
                    self.chosen[place] = longer

    def cost_of_repeats(self, shown: Shown) -> int:
        return sum(c.cost for c in self.chosen if c.repeats(shown))

    def drop_repeats(self, shown: Shown) -> None:
        self.chosen = [c for c in self.chosen if not c.repeats(shown)]
        self.waiting = [c for c in self.waiting if not c.repeats(shown)]
        self.in_profile = [c for c in self.in_profile if not c.repeats(shown)]

    @property
    def _title_cost(self) -> int:
        return self.meter.text(f"{self.title}\n{SEPARATOR}")

    def _cost_of(self, candidates: list[Candidate[T]]) -> int:
        return self._title_cost + sum(c.cost for c in candidates) if candidates else 0


def room_left(sections: dict[str, Section], budget: int) -> int:
    return budget - sum(section.cost for section in sections.values())


async def share_once(sections: dict[str, Section], shares: dict[str, float], room: int) -> None:
    """Each section takes its own share at most."""
    total = sum(shares[name] for name in sections)
    for name in filter(shares.get, sections):
        await sections[name].grow(int(room * shares[name] / total))


async def share_out(sections: dict[str, Section], shares: dict[str, float], budget: int) -> None:
    """Divides the room by the shares, then what is left among those that want more, and so on."""

    def wanting() -> list[str]:
        return [name for name, section in sections.items() if shares[name] and section.wants_more]

    for _ in range(_SHARING_ROUNDS):
        names, to_share = wanting(), room_left(sections, budget)
        total = sum(shares[name] for name in names)
        for name in names:
            await sections[name].grow(int(to_share * shares[name] / total))
    for name in wanting():
        await sections[name].grow(room_left(sections, budget))
