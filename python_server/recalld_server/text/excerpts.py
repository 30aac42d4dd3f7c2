"""Shortens a text to its start, its end and the passages that match a query."""

import heapq
import math
import re
from collections.abc import Callable
from itertools import islice, starmap
from os.path import commonprefix

from recalld_server.text.analysis import TOKEN, stem
from recalld_server.text.english import STOP_WORDS

Span = tuple[int, int]
Spans = tuple[Span, ...]

OMISSION = " […] "

# A tool's output matters most where it reports a failure, whatever was asked.
_FAILURE_WORDS = ("fail", "error", "exception", "fatal", "panic")
_FAILURE_WEIGHT = 0.5
_MAX_WORDS = 32
_MAX_MATCHES_OF_A_WORD = 24
_SHORTEST_PREFIX = 4
# How far a passage reaches to each side of its match, if no sentence or line ends sooner.
_PASSAGE_REACH = 200
_TYPICAL_PASSAGE_CHARS = 100
_SHORTEST_PASSAGE, _SHORTEST_END = 60, 12
# The most that the start, and the end, take of the room before any passage does.
_END_SHARE = 0.25
_START_SHARE_OF_REST = 0.65
# A word that a chosen passage holds is worth this share of its weight in the next passage.
_REPEAT_WORTH = 0.5
_LEAST_SHARE_OF_BEST = 0.2
_SAMPLE_CHARS = 600
_MOST_CHARS_PER_TOKEN = 8
# A smaller excerpt would be little but the mark of its omission.
_LEAST_TOKENS = 7
_BOUNDARY = re.compile(r"[.!?\n。！？](?:(?<![.!?])|[ \t])")


class Excerpter:
    """It finds words by substring search, so that a long text is never split into words."""

    def __init__(self, query: str = "") -> None:
        self._words = list(islice(dict.fromkeys(_search_words(query)), _MAX_WORDS))
        # A text is often cut again, to another size.
        self._found: dict[tuple[str, int, bool], list[Span]] = {}

    def cut(
        self, text: str, max_tokens: int, count: Callable[[str], int], *, from_tool: bool = False
    ) -> str:
        """Text that `count` puts at `max_tokens` or fewer. It is empty if nothing fits."""
        if len(text) <= _MOST_CHARS_PER_TOKEN * max_tokens and count(text) <= max_tokens:
            return text
        if max_tokens < _LEAST_TOKENS:
            return ""
        sample = text[:_SAMPLE_CHARS] + text[-_SAMPLE_CHARS:]
        chars = int(max_tokens * len(sample) / max(count(sample), 1))
        chars = min(chars, len(text) - len(OMISSION))
        asked = text, min(_PASSAGE_REACH, chars // 3), from_tool
        if (passages := self._found.get(asked)) is None:
            passages = self._found[asked] = self._passages(*asked)
        while chars > 0:
            spans = _choose(text, passages, chars)
            excerpt = OMISSION.join(text[start:end].strip() for start, end in spans)
            if (tokens := count(excerpt)) <= max_tokens:
                return excerpt
            chars = min(int(chars * max_tokens / tokens * 0.98), chars - 1)
        return ""

    def _passages(self, text: str, reach: int, from_tool: bool) -> list[Span]:
        """The sentences or lines that hold the words which are rarest in this text, best first."""
        wanted = dict.fromkeys(_FAILURE_WORDS if from_tool else (), _FAILURE_WEIGHT)
        if not (wanted := wanted | dict.fromkeys(self._words, 1.0)):
            return []
        # No other character changes its length in lower case.
        lower = text.replace("İ", "i").lower()
        weights, matches = {}, []
        for word, weight in wanted.items():
            # A word that is in every passage points to none of them.
            if 0 < (repeats := lower.count(word)) <= 1 + 2 * len(text) / _TYPICAL_PASSAGE_CHARS:
                weights[word] = weight * math.log1p(len(text) / _TYPICAL_PASSAGE_CHARS / repeats)
                matches.append((repeats, word))
        held: dict[Span, set[str]] = {}
        for _, word in sorted(matches):
            for at in _word_starts(lower, word):
                if len(held) < 2 * _MAX_MATCHES_OF_A_WORD:
                    span = _passage_around(text, at, reach)
                    passage = lower[span[0] : span[1]]
                    held[span] = {word, *filter(passage.__contains__, weights)}
        return _best_first(held, weights)


def spans_of(excerpt: str, text: str) -> Spans:
    """Where the excerpt's passages are in the text. Empty if it is no excerpt of that text."""
    spans, end = [], 0
    for passage in excerpt.split(OMISSION):
        if (start := text.find(passage, end)) < 0:
            return ()
        spans.append((start, end := start + len(passage)))
    return tuple(spans)


def excerpt_at(spans: Spans, text: str) -> str:
    return OMISSION.join(text[start:end] for start, end in spans)


def _search_words(query: str) -> list[str]:
    """What each word of the query shares with its other forms, such as "fail" for "failed"."""
    found = []
    for run, word in TOKEN.findall(query.replace("İ", "i").lower()):
        if run:
            found += [run[at : at + 2] for at in range(max(len(run) - 1, 1))]
        elif word not in STOP_WORDS and len(word) > 1:
            prefix = commonprefix([word, stem(word)])  # noqa: RUF071
            found.append(prefix if len(prefix) >= _SHORTEST_PREFIX else word[:_SHORTEST_PREFIX])
    return found


def _word_starts(lower: str, word: str) -> list[int]:
    starts, at = [], -1
    for _ in range(_MAX_MATCHES_OF_A_WORD):
        if (at := lower.find(word, at + 1)) < 0:
            break
        before = lower[at - 1 : at]
        if not (before.isascii() and before.isalpha() and word.isascii()) or word in _FAILURE_WORDS:
            starts.append(at)
    return starts


def _passage_around(text: str, at: int, reach: int) -> Span:
    """A heading or a label says little alone, so a short passage takes in what follows it."""
    earliest, latest = max(at - reach, 0), min(at + reach, len(text))
    if ends_before := [found.end() for found in _BOUNDARY.finditer(text, earliest, at)]:
        start = ends_before[-1]
    else:
        start = max(earliest and text.find(" ", earliest, at) + 1, earliest)
    end_after = _BOUNDARY.search(text, max(at, start + min(_SHORTEST_PASSAGE, reach // 2)), latest)
    return start, end_after.end() if end_after else _word_end(text, at, latest)


def _word_end(text: str, earliest: int, latest: int) -> int:
    space = text.rfind(" ", earliest, latest) if latest < len(text) else -1
    return space if space > earliest else latest


def _best_first(held: dict[Span, set[str]], weights: dict[str, float]) -> list[Span]:
    """Worth only falls, so only the head of the queue is weighed again."""

    def ranked(place: int, span: Span) -> tuple[float, int, Span]:
        return -math.fsum(map(weights.__getitem__, held[span])), place, span

    queue, ordered = sorted(starmap(ranked, enumerate(held))), []
    least = -queue[0][0] * _LEAST_SHARE_OF_BEST if queue else 0
    while queue and -queue[0][0] >= least:
        if (now := ranked(*queue[0][1:])) != queue[0]:
            heapq.heapreplace(queue, now)
            continue
        ordered.append(heapq.heappop(queue)[2])
        for word in held[ordered[-1]]:
            weights[word] *= _REPEAT_WORTH
    return ordered


def _choose(text: str, passages: list[Span], chars: int) -> list[Span]:
    """The first and last sentence, the passages that fit, and then more of the start and end."""
    most = int(chars * _END_SHARE)
    opening = _BOUNDARY.search(text, min(_SHORTEST_END, most), most)
    start_chars = opening.end() if opening else most
    closings = list(_BOUNDARY.finditer(text, len(text) - most, len(text) - _SHORTEST_END))
    end_chars = len(text) - closings[-1].start() if closings else most
    chosen = [_start(text, start_chars), _end(text, end_chars)]
    for passage in passages:
        if _size(more := _merged([*chosen, passage])) <= chars:
            chosen = more
    # Three times, since growing over a passage costs less than was allowed for.
    for start_share in (_START_SHARE_OF_REST, 0, 1):
        first, last, left = chosen[0], chosen[-1], max(chars - _size(chosen), 0)
        start = _start(text, first[1] + int(left * start_share))
        end = _end(text, len(text) - last[0] + int(left * (1 - start_share)))
        chosen = _merged([start, *chosen, end])
    return chosen


def _size(spans: list[Span]) -> int:
    return sum(end - start + len(OMISSION) for start, end in spans)


def _start(text: str, chars: int) -> Span:
    """Up to the end of a sentence if one is near, or else of a word."""
    earliest = max(chars - _PASSAGE_REACH, chars // 3)
    ends = [found.end() for found in _BOUNDARY.finditer(text, earliest, chars)]
    return 0, ends[-1] if ends else _word_end(text, earliest, chars)


def _end(text: str, chars: int) -> Span:
    """From the start of a sentence if one is near, or else of a word."""
    earliest = max(len(text) - chars, 0)
    latest = min(earliest + _PASSAGE_REACH, len(text) - chars // 3)
    boundary = _BOUNDARY.search(text, earliest, latest)
    return boundary.end() if boundary else text.find(" ", earliest, latest) + 1 or earliest, len(
        text
    )


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1] + len(OMISSION):
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
