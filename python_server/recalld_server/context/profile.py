"""The profile's part of a context: the lines that it starts with, and those that a turn adds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import partial
from itertools import groupby
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from recalld.v1 import context_pb2 as api
from recalld.v1.memory_pb2 import Memory
from recalld_server.context.memory_lines import memory_line
from recalld_server.context.sections import Candidate, Remembered, Shown
from recalld_server.profile.choice import Asked, Chooser
from recalld_server.profile.classifier import LASTING
from recalld_server.profile.facts import Fact
from recalld_server.profile.labelled import NEWS
from recalld_server.profile.naming import fold
from recalld_server.sessions.rendering import SEPARATOR, Meter, day_of, escape_quoted, one_line
from recalld_server.sessions.session import entry_id
from recalld_server.text.recalled import escape_tags, mark_as_profile

WISHES = "# The user's standing wishes (newest first; the newer one holds)"
FACTS = "# About the user (newest first; the newer one holds)"
PASSING = "# Said in passing (may be temporary, or may correct an older line)"
_HEADINGS = WISHES, FACTS, PASSING
# From this `lasting` on, news stands beside the facts and wishes that it may correct.
_LEAST_NEWS = 0.25
# The part that every context starts with: one part in so many of the budget, up to so many tokens.
_BUDGET_PARTS, _MOST_TOKENS = 4, 600
# A turn gets so many tokens of its closest lines, however far they are. As the closeness of the
# best goes from the first figure to the second, it gets all of its room.
_UNCUT_TOKENS, _OFF_TOPIC, _ON_TOPIC = 50, 0.4, 0.7


def sentence_line(text: str, speaker: str, said_at: Timestamp, outdated: bool, zone: tzinfo) -> str:
    name = f"{one_line(speaker)}: " if speaker.strip() else ""
    note = day_of(said_at, zone) + ("; outdated" if outdated else "")
    return escape_tags(escape_quoted(f"- {name}{' '.join(text.split())} ({note})"))


def heading(fact: Fact) -> str:
    """Only the user's own words have the user's authority."""
    lasting, kind, subjects = fact.judgement
    if isinstance(fact.source, Memory):
        return FACTS
    if lasting < (_LEAST_NEWS if subjects & NEWS else LASTING):
        return PASSING
    return WISHES if kind == api.PROFILE_LINE_KIND_INSTRUCTION else FACTS


@dataclass(slots=True)
class ProfileSection:
    chooser: Chooser
    meter: Meter
    zone: tzinfo
    # The lines that the context starts with, and those that its turn adds.
    fixed: list[Fact] = field(default_factory=list)
    added: list[Fact] = field(default_factory=list)
    # What the profile's lines in a window show.
    held: Shown = field(default_factory=set)
    # The part of that which earlier turns added.
    noted: Shown = field(default_factory=set)
    _costs: dict[Fact, int] = field(default_factory=dict)

    @property
    def chosen(self) -> list[Fact]:
        return self.in_order([*self.fixed, *self.added])

    @property
    def shown(self) -> Shown:
        return self.held.union(*map(shows, self.chosen))

    def lasting(self, budget: int, room: int, shown: Shown) -> list[Fact]:
        room, chooser = min(budget // _BUDGET_PARTS, _MOST_TOKENS, room), self.chooser
        # The last heading is seldom needed here, and a small budget can't spare its room.
        for headings in (_HEADINGS[:2], _HEADINGS):
            left = room - self._frame(*headings)
            found = chooser.fill(chooser.lasting_first, left, self._cost, partial(is_shown, shown))
            if self.cost(found) <= room:
                break
        return found

    def closest(self, queries: Sequence[Asked], room: int, shown: Shown) -> list[Fact]:
        """Memories are left to their own search, unless they replace a line."""
        best, facts = self.chooser.closest_first(queries)
        part = min(max(best - _OFF_TOPIC, 0) / (_ON_TOPIC - _OFF_TOPIC), 1)
        room -= self._frame(FACTS, PASSING)
        room = min(room, _UNCUT_TOKENS + int(part * room))
        # What earlier turns added takes room too, so a chat that stays on its subject adds no more.
        found = self.chooser.fill(facts, room, self._cost, partial(is_shown, shown - self.noted))
        return [fact for fact in found if not is_shown(shown, fact)]

    def add(self, facts: Sequence[Fact], room: int, shown: Shown) -> None:
        """The first of them that fit, and are not shown."""
        # They may need headings that the chosen lines don't.
        room -= self._frame(*_HEADINGS) - self._headings_cost(self.chosen)
        is_repeat = partial(is_shown, shown | self.shown)
        self.added += self.chooser.fill(facts, room, self._cost, is_repeat)

    def successors(self, keys: Shown, shown: Shown) -> list[Fact]:
        """The later lines on the subjects of these messages and memories, and of shown lines."""
        facts = self.chooser.named(keys)
        return [fact for fact in self.chooser.successors(facts) if not is_shown(shown, fact)]

    def older_wordings(self, candidates: Sequence[Candidate[Any]], shown: Shown) -> Shown:
        """The texts of candidates that are shown, or are on offer too, in newer words."""
        offered: Shown = set().union(*(candidate.shows for candidate in candidates))
        facts = self.chooser.named(offered)
        pairs = ((fact, self.chooser.newest_wording(fact)) for fact in facts)
        return set().union(
            *(
                shows(fact)
                for fact, newest in pairs
                if fold(newest.text) != fold(fact.text)
                and (is_shown(shown, newest) or fold(newest.text) in offered)
            )
        )

    def drop_repeats(self, shown: Shown) -> None:
        self.fixed = [fact for fact in self.fixed if not is_shown(shown, fact)]
        self.added = [fact for fact in self.added if not is_shown(shown, fact)]

    def in_order(self, facts: Iterable[Fact]) -> list[Fact]:
        return sorted(self.chooser.newest_first(facts), key=lambda f: _HEADINGS.index(heading(f)))

    def cost(self, facts: Sequence[Fact]) -> int:
        return self._headings_cost(facts) + sum(map(self._cost, facts))

    def text(self) -> str:
        groups = groupby(self.chosen, key=heading)
        return SEPARATOR.join("\n".join([title, *map(self._line, own)]) for title, own in groups)

    def _line(self, fact: Fact) -> str:
        if isinstance(own := fact.source, Memory):
            return memory_line(own, own.content, self.zone)
        return sentence_line(own.text, own.speaker, _time(fact), own.outdated, self.zone)

    def _cost(self, fact: Fact) -> int:
        if fact not in self._costs:
            as_part = int(128 * self.meter.tokens_per_part_byte)
            self._costs[fact] = self.meter.text(f"{self._line(fact)}\n") + as_part
        return self._costs[fact]

    def _headings_cost(self, facts: Sequence[Fact]) -> int:
        return self._frame(*set(map(heading, facts))) if facts else 0

    def _frame(self, *headings: str) -> int:
        return self.meter.text(mark_as_profile(SEPARATOR.join(headings)) + SEPARATOR) + 4


def shows(fact: Fact) -> Shown:
    key, text = fact.names
    is_all = isinstance(fact.source, Memory) and not fact.has_more
    return {text, key, Remembered(text)} if is_all else {text}


def is_shown(shown: Shown, fact: Fact) -> bool:
    return not shown.isdisjoint(fact.names)


def to_api(fact: Fact) -> api.ProfileLine:
    line = api.ProfileLine(text=fact.text, said_at=_time(fact), kind=fact.judgement.kind)  # type: ignore[arg-type]
    if isinstance(own := fact.source, Memory):
        line.memory_id = own.id
    else:
        line.id, line.speaker, line.outdated = own.id, own.speaker, own.outdated
        line.source.session_id, line.source.entry_id = own.session_id, entry_id(own.key)
    return line


def _time(fact: Fact) -> Timestamp:
    time = Timestamp()
    time.FromMicroseconds(round(fact.at * 1e6))
    return time
