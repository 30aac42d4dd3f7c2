"""Sets of entry ids, as inclusive ranges."""

from collections.abc import Iterable
from typing import NamedTuple

from recalld.v1.extractor_pb2 import IdRange


class Span(NamedTuple):
    first: int
    last: int


def spans_of(ranges: Iterable[IdRange]) -> list[Span]:
    return [Span(each.first, each.last) for each in ranges]


def to_ranges(spans: Iterable[Span]) -> list[IdRange]:
    return [IdRange(first=first, last=last) for first, last in spans]


def merged(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for span in sorted(spans):
        if joined and span.first <= joined[-1].last + 1:
            joined[-1] = Span(joined[-1].first, max(joined[-1].last, span.last))
        else:
            joined.append(span)
    return joined


def without(span: Span, taken: Iterable[Span]) -> list[Span]:
    """The parts of `span` that none of `taken` covers, in order."""
    left, first = [], span.first
    for other in merged(taken):
        left.append(Span(first, min(other.first - 1, span.last)))
        first = max(first, other.last + 1)
    return [part for part in [*left, Span(first, span.last)] if part.first <= part.last]
