"""What a conversation says about a message beyond its own words. Each signal adds to its score.

Scores are in standard deviations. The best message of a long conversation has about 8.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from recalld_server.search.index.segment import Mask, Table
from recalld_server.search.ranking import weights
from recalld_server.search.ranking.times import DAY, period_scores
from recalld_server.search.text import traits
from recalld_server.search.text.periods import Period

REACH = 3
SUMMARY_BIT = 1 << 31
_CLEAR_BEST = 7.0
_FULL_LENGTH = 40
_FADE_TERMS = 35


@dataclass(slots=True)
class Evidence:
    """The shortlisted entries, in the order of the log."""

    query: str
    rows: Table
    # Meaning and keywords fused, and never below 0.
    own: Table
    # Whether the query names the entry's speaker.
    named: Mask
    periods: list[Period]
    _signals: dict[object, Table] = field(default_factory=dict)

    def signal(self, of: "Callable[[Evidence], Table]") -> Table:
        """Worked out once, since one signal may build on another."""
        if of not in self._signals:
            self._signals[of] = of(self)
        return self._signals[of]

    def has(self, trait: int) -> Mask:
        return np.asarray(self.rows["traits"] & trait != 0)

    def beside(self, values: Table, step: int) -> Table:
        """For each message, the value of the one `step` after it, or 0 if that is not here."""
        slots = self.rows["slot"]
        places = np.minimum(slots.searchsorted(slots + step), len(slots) - 1)
        return np.where((slots[places] == slots + step) & ~self.is_summary, values[places], 0)

    @property
    def is_summary(self) -> Mask:
        return np.asarray(self.rows["slot"] & SUMMARY_BIT != 0)

    @property
    def prior_weight(self) -> float:
        """Scales the signals that ignore the match, so that they can't outweigh a weak best one."""
        return min(1.0, float(self.own.max()) / _CLEAR_BEST) ** 2


def neighbours(evidence: Evidence) -> Table:
    """Nearby messages share a topic. Distance counts in words, so that it suits both bursts of
    short messages and long answers.
    """
    score = np.zeros(len(evidence.own))
    for direction, shares in ((1, weights.NEIGHBOURS_AFTER), (-1, weights.NEIGHBOURS_BEFORE)):
        between = np.zeros(len(evidence.own))
        for step, share in enumerate(shares, 1):
            nearness = share * np.exp(-between / _FADE_TERMS)
            score += nearness * evidence.beside(evidence.own, direction * step)
            between += evidence.beside(evidence.rows["length"], direction * step)
    return score


def reply(evidence: Evidence) -> Table:
    """An answer rarely repeats the words of its question."""
    return weights.REPLY * evidence.beside(evidence.own * evidence.has(traits.ASKS), -1)


def session(evidence: Evidence) -> Table:
    """The best score of the same session on the same day. It at most doubles a message's own score:
    one strong match, such as the stored question itself, mustn't lift a whole day over the answer.
    """
    sessions, days = evidence.rows["slot"] >> 31, evidence.rows["time"] // DAY
    opens = np.concatenate(([True], (sessions[1:] != sessions[:-1]) | (days[1:] != days[:-1])))
    best = np.maximum.reduceat(evidence.own, opens.nonzero()[0])
    so_far = evidence.own + evidence.signal(neighbours) + evidence.signal(reply)
    return np.asarray(np.minimum(weights.SESSION * best[opens.cumsum() - 1], so_far))


def speaker(evidence: Evidence) -> Table:
    """The query names the speaker, or says "I" or "you" in a chat between two roles."""
    if evidence.named.any():
        return weights.NAMED_SPEAKER * evidence.named
    by_role = evidence.has(traits.role_asked_about(evidence.query))
    return weights.ROLE_ASKED_ABOUT * evidence.prior_weight * by_role


def period(evidence: Evidence) -> Table:
    """Said in a period that the query names, or soon after it."""
    return period_scores(evidence.rows["time"], evidence.periods)


def tells_when(evidence: Evidence) -> Table:
    """A message that dates something reports an event, and answers a query that asks when."""
    weight = weights.TELLS_WHEN_IF_ASKED if traits.asks_when(evidence.query) else weights.TELLS_WHEN
    return weight * evidence.prior_weight * evidence.has(traits.TELLS_WHEN)


def substance(evidence: Evidence) -> Table:
    """Very short messages hold few facts. Beyond a few sentences, length earns nothing."""
    fullness = evidence.rows["length"].clip(4, _FULL_LENGTH) / _FULL_LENGTH
    return np.asarray(weights.SUBSTANCE * evidence.prior_weight * np.log(fullness))


def statement(evidence: Evidence) -> Table:
    """People tell facts about themselves, more than they ask them."""
    score = weights.FIRST_PERSON * evidence.has(traits.FIRST_PERSON)
    return evidence.prior_weight * (score + weights.ASKS * evidence.has(traits.ASKS))


def opening(evidence: Evidence) -> Table:
    """A session's first message says why it was begun."""
    is_first = evidence.rows["slot"] & 0xFFFFFFFF == 1
    return np.asarray(weights.OPENING * evidence.prior_weight * is_first)


def original(evidence: Evidence) -> Table:
    """A summary holds many messages' words, and shouldn't crowd out the one that was asked for."""
    return weights.SUMMARY * evidence.prior_weight * evidence.is_summary


SIGNALS: Sequence[Callable[[Evidence], Table]] = (
    neighbours,
    reply,
    session,
    speaker,
    period,
    tells_when,
    substance,
    statement,
    opening,
    original,
)
