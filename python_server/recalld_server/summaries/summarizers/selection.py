"""Chooses the quotes of a summary: replies with their questions, then informative statements."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from operator import mul

from recalld_server.providers.tokens import TokenCounter
from recalld_server.summaries.summarizers import cues
from recalld_server.summaries.summarizers.base import LEFT_OUT
from recalld_server.summaries.summarizers.quotes import Quote
from recalld_server.summaries.summarizers.replies import LOST, Replies
from recalld_server.summaries.summarizers.salience import weigh
from recalld_server.text.memos import Apply

# A term that the summary has already is worth this share of its weight.
_REPEAT_WORTH = 0.15
# Added to each sentence's cost, so that a fragment does not beat a whole statement.
_FRAGMENT_TOKENS = 8
# A sentence that adds less than this is left out, unless it is the best there is.
_LEAST_GAIN = 0.7
# Gains that don't fall with repetition: a correction repeats the words of what it corrects.
_DECISION_GAIN = 8.0
_ERROR_GAIN = 10.0
_CALL_GAIN = 6.0
# Bounds the work for each quote. A longer chain of replies is taken from its end, step by step.
_MAX_GROUP = 24
# Models and tools write at length, so each quote from one of their messages lowers the next one's
# gain to this share.
_NEXT_QUOTE_WORTH = {"assistant": 0.75, "tool": 0.5}
_NEXT_CALL_WORTH = 0.85


class Selection:
    def __init__(
        self, quotes: Sequence[Quote], replies: Replies, count: TokenCounter, apply: Apply
    ) -> None:
        # Groups of indexes that stay or go together, the most important first.
        self.chosen: list[list[int]] = []
        self.spent = 0
        self._quotes, self._count = quotes, count
        names = frozenset(" ".join({quote.speaker for quote in quotes}).lower().split())
        self._weighed = [
            ((), (), 1.0) if own.is_call else apply(_weigh, own.text, own.role, own.in_list, names)
            for own in quotes
        ]
        self._bonuses = list(map(_bonus, quotes))
        self._costs = [count(quote.text) for quote in quotes]
        # What most lines of a log repeat is boilerplate.
        spread = Counter(chain.from_iterable(terms for terms, _, _ in self._weighed))
        self._worth = {term: 4 / lines if lines > 4 else 1.0 for term, lines in spread.items()}
        self._message_worth = {quote.message: 1.0 for quote in quotes}
        # An answer has few words because its question has the others.
        self._message_worth |= {quotes[index].message: 2.0 for index in replies.answers}
        self._days = {""}
        self._call_worth = 1.0
        self._lines: set[int] = set()
        self._texts: set[str] = set()
        self._taken: set[int] = set()
        self._replies = replies
        self._best = min(map(self._ranked, range(len(quotes))))[1]

    def take_each(self, indexes: Iterable[int], limit: int) -> None:
        seen = set()
        for index in indexes:
            group = self._needed(index, limit)
            if (texts := frozenset(self._quotes[at].text for at in group)) not in seen:
                seen.add(texts)
                self._take(group, limit)

    def take_statements(self, limit: int) -> None:
        """Greedily takes the sentence that adds most for its tokens, given those already taken."""
        costs = self._costs
        queue = [self._ranked(at) for at, cost in enumerate(costs) if self.spent + cost < limit]
        heapq.heapify(queue)
        while queue:
            _, index = heapq.heappop(queue)
            if self.spent + costs[index] >= limit:
                continue
            group = self._needed(index, limit)
            if not group or self._quotes[index].text in self._texts:
                continue
            # Gains mostly fall, so only the head of the queue is weighed again.
            if queue and (ranked := self._ranked(index, group)) > queue[0]:
                heapq.heappush(queue, ranked)
            elif index == self._best or self._gain(index) >= _LEAST_GAIN:
                self._take(group, limit)

    def _needed(self, wanted: int, limit: int) -> list[int]:
        """The quotes to add for this one to be shown. None if one is lost or they don't fit."""
        group: list[int] = []
        room = limit - self.spent
        for index in self._replies.to_show(
            [wanted, *self._replies.follow_ups.get(wanted, ())], self._taken
        ):
            quote = self._quotes[index]
            room -= self._costs[index] + 1
            is_lost = index == LOST or (quote.is_person and quote.text == LEFT_OUT)
            if room < 0 or len(group) == _MAX_GROUP or is_lost:
                return []
            group.append(index)
        return group

    def _take(self, new: list[int], limit: int) -> None:
        if not new:
            return
        quotes = [self._quotes[index] for index in new]
        days = {quote.day for quote in quotes} - self._days
        cost = sum(self._costs[index] for index in new)
        lines = {
            quote.message: quote.speaker for quote in quotes if quote.message not in self._lines
        }
        cost += sum(self._count(f"\n{speaker}: ") for speaker in lines.values())
        cost += sum(self._count(f"[{day}]\n") for day in days)
        if self.spent + cost > limit:
            return
        self.spent += cost
        self.chosen.append(new)
        self._taken.update(new)
        self._days |= days
        self._lines.update(lines)
        for index, quote in zip(new, quotes, strict=True):
            self._texts.add(quote.text)
            self._call_worth *= _NEXT_CALL_WORTH if quote.is_call else 1.0
            self._message_worth[quote.message] *= _NEXT_QUOTE_WORTH.get(quote.role, 1.0)
            for term in self._weighed[index][0]:
                self._worth[term] *= _REPEAT_WORTH

    def _gain(self, index: int) -> float:
        terms, weights, factor = self._weighed[index]
        gain = factor * sum(map(mul, weights, map(self._worth.__getitem__, terms)))
        quote = self._quotes[index]
        gain = gain * self._message_worth[quote.message] + self._bonuses[index]
        gain *= self._call_worth if quote.is_call else 1.0
        # In a loop of tool steps, the newest say where the work stands.
        is_step = quote.is_call or quote.role == "tool"
        return gain * (0.5 + 0.5 * (index + 1) / len(self._quotes)) if is_step else gain

    def _ranked(self, index: int, group: Collection[int] = ()) -> tuple[float, int]:
        """`group` is the quote with all that would come with it."""
        if len(group) < 2:
            return -self._gain(index) / (self._costs[index] + _FRAGMENT_TOKENS), index
        cost = sum(self._costs[member] + _FRAGMENT_TOKENS for member in group)
        return -sum(map(self._gain, group)) / cost, index


def _weigh(
    text: str, role: str, in_list: bool, names: frozenset[str]
) -> tuple[tuple[str, ...], tuple[float, ...], float]:
    """Terms, their weights, and a factor. A dict for each quote would take far more memory."""
    terms, factor = weigh(text, names, role)
    if role == "assistant" and cues.FILLER.match(text):
        factor *= 0.2
    # An item says little without its list, and so does a line that introduces a list or code.
    if text.endswith(":") or (role == "assistant" and in_list):
        factor *= 0.5
    return tuple(terms), tuple(terms.values()), factor


def _bonus(quote: Quote) -> float:
    if quote.is_call or quote.is_error:
        return _CALL_GAIN if quote.is_call else _ERROR_GAIN
    if quote.role == "tool" or quote.in_list or not cues.decides(quote.text):
        return 0.0
    # From a model, the same words are mostly advice.
    return _DECISION_GAIN / 4 if quote.role == "assistant" else _DECISION_GAIN
