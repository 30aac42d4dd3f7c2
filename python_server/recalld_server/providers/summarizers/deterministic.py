"""Summarizes without a model, by quoting the most informative sentences.

[2023-05-08]
Ada: I moved to Lisbon in March. The rent is 900 euros.
Ben: My sister teaches at the university there.
"""

import heapq
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from recalld.v1.common_pb2 import Entry
from recalld.v1.summarizer_pb2 import SUMMARY_KIND_CONDENSED, SummaryKind
from recalld_server.providers.summarizers.base import HEAVY_CHARS, day_of, excerpts, speaker_of
from recalld_server.providers.summarizers.salience import weigh
from recalld_server.providers.summarizers.sentences import is_closed, split_sentences
from recalld_server.providers.tokens import TokenCounter, longest_prefix
from recalld_server.runtime.background import off_loop_if

_READ_CHARS = 400_000
_DAY_LINE = re.compile(r"\[(\d{4}-\d\d-\d\d)\]")
_SPEAKER = re.compile(r"([^:]{1,40}): ")
# A term that the summary has already is worth this share of its weight.
_REPEAT_WORTH = 0.15
# Added to each sentence's cost, so that a fragment does not beat a whole statement.
_FRAGMENT_TOKENS = 8
# A sentence that adds less than this is left out, unless it is the best there is.
_LEAST_GAIN = 0.7


class _Quote(NamedTuple):
    day: str
    speaker: str
    text: str


class DeterministicSummarizer:
    name = "deterministic"
    model = ""

    def __init__(self, count: TokenCounter) -> None:
        self._count = count

    async def summarize(
        self, entries: Sequence[Entry], kind: "SummaryKind.ValueType", max_tokens: int
    ) -> str:
        return await off_loop_if(
            sum(len(entry.content) + 1 for entry in entries) > HEAVY_CHARS,
            lambda: _summarize(list(_quotes(entries, kind)), max_tokens, self._count),
        )

    async def close(self) -> None:
        """There is nothing to release."""


def without_quotes_from(summary: str, texts: Sequence[str]) -> str:
    """The summary less its sentences that occur verbatim in any of the texts."""
    source = "\n".join(texts)
    remaining: list[str] = []
    day_line: list[str] = []
    changed = False
    for line in summary.split("\n"):
        if _DAY_LINE.fullmatch(line):
            day_line = [line]
            continue
        rest = _line_without(line, source)
        changed |= rest != line
        if rest or not line:
            remaining += [*day_line, rest]
            day_line = []
    return "\n".join(remaining).strip() if changed else summary


def _line_without(line: str, source: str) -> str:
    at = speaker.end() if (speaker := _SPEAKER.match(line)) else 0
    label, remaining, changed = line[:at], "", False
    for sentence in split_sentences(line[at:]):
        end = line.index(sentence, at) + len(sentence)
        if sentence in source:
            changed = True
        else:
            remaining += line[at:end]
        at = end
    if not changed:
        return line
    return label + remaining.lstrip() if remaining else ""


def _quotes(entries: Sequence[Entry], kind: "SummaryKind.ValueType") -> Iterator[_Quote]:
    for entry, content in excerpts(entries, _READ_CHARS):
        is_summary = entry.depth > 0 or kind == SUMMARY_KIND_CONDENSED
        day, author = day_of(entry.timestamp), speaker_of(entry)
        for line in content.splitlines():
            speaker = author
            if is_summary and (dated := _DAY_LINE.fullmatch(line)):
                day = dated[1]
                continue
            if is_summary and (named := _SPEAKER.match(line)):
                speaker, line = named[1], line[named.end() :]
            for sentence in split_sentences(line):
                yield _Quote(day, speaker, sentence)


def _summarize(quotes: list[_Quote], max_tokens: int, count: TokenCounter) -> str:
    if not quotes:
        return "(no text)" if count("(no text)") <= max_tokens else "-"
    selection = _Selection(quotes, count)
    chosen = selection.choose(max_tokens)
    # A tokenizer may count the whole higher than its parts.
    while chosen:
        text = _render(quotes[index] for index in sorted(chosen))
        if count(text) <= max_tokens:
            return text
        chosen.pop()
    return _cut_to_fit(quotes[selection.best], max_tokens, count)


class _Selection:
    """Greedily takes the sentence that adds most for its tokens, given those already taken."""

    def __init__(self, quotes: list[_Quote], count: TokenCounter) -> None:
        self._quotes, self._count = quotes, count
        names = {name for quote in quotes for name in quote.speaker.lower().split()}
        self._weighed = [weigh(quote.text, names) for quote in quotes]
        self._costs = [count(quote.text) for quote in quotes]
        # What most lines of a log repeat is boilerplate.
        spread = Counter(term for terms, _ in self._weighed for term in terms)
        self._worth = {term: min(1.0, 4 / lines) for term, lines in spread.items()}
        self._queue = [self._ranked(index) for index in range(len(quotes))]
        heapq.heapify(self._queue)
        self.best = self._queue[0][1]

    def choose(self, room: int) -> list[int]:
        """Indexes of quotes, the most informative first."""
        chosen: list[int] = []
        days, texts = {""}, set()
        while self._queue:
            _, index = heapq.heappop(self._queue)
            quote = self._quotes[index]
            if self._costs[index] >= room or quote.text in texts:
                continue
            # Gains only fall, so only the head of the queue needs weighing again.
            if self._queue and (ranked := self._ranked(index)) > self._queue[0]:
                heapq.heappush(self._queue, ranked)
                continue
            if index != self.best and self._gain(index) < _LEAST_GAIN:
                continue
            cost = self._costs[index] + self._count(f"\n{quote.speaker}: ")
            if quote.day not in days:
                cost += self._count(f"[{quote.day}]\n")
            if cost <= room:
                room -= cost
                chosen.append(index)
                days.add(quote.day)
                texts.add(quote.text)
                for term in self._weighed[index][0]:
                    self._worth[term] *= _REPEAT_WORTH
        return chosen

    def _gain(self, index: int) -> float:
        terms, factor = self._weighed[index]
        return factor * sum(weight * self._worth[term] for term, weight in terms.items())

    def _ranked(self, index: int) -> tuple[float, int]:
        return -self._gain(index) / (self._costs[index] + _FRAGMENT_TOKENS), index


def _render(quotes: Iterable[_Quote]) -> str:
    lines: list[str] = []
    last = _Quote("", "", "")
    for quote in quotes:
        if quote.day and quote.day != last.day:
            lines.append(f"[{quote.day}]")
        if (quote.day, quote.speaker) == (last.day, last.speaker) and is_closed(last.text):
            lines[-1] += f" {quote.text}"
        else:
            lines.append(f"{quote.speaker}: {quote.text}")
        last = quote
    return "\n".join(lines)


def _cut_to_fit(quote: _Quote, max_tokens: int, count: TokenCounter) -> str:
    """The start of a sentence. The date, then the speaker, give way if they'd take half."""
    for label in (_render([quote._replace(text="")]), f"{quote.speaker}: ", ""):
        if 2 * count(label) <= max_tokens:
            text = longest_prefix(label + quote.text, max_tokens, count)
            if len(text) > len(label):
                return text
    return "-"
