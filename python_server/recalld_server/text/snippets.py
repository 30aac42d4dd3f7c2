"""The passage of a text that best matches a query."""

from collections import Counter
from functools import lru_cache
from itertools import islice

import regex

from recalld_server.text.analysis import (
    TOKEN,
    indexed_terms,
    languages_of,
    matching_words,
    own_stems,
)
from recalld_server.text.languages import Languages
from recalld_server.text.names import WHOLE_NAME, whole_names

Span = tuple[int, int]
SNIPPET_CHARS = 200
_MARK = "**"
_MAX_SPANS = 500
# Each is tried at every character. A snippet has no room for more.
_MAX_LITERALS = 64
_LONGEST_WORD = 24
# A search takes these for one letter, as `fold_for_match` explains.
_ANY_I = "[iIİı]"


class Matcher:
    def __init__(self, query: str, *, substrings: bool = False) -> None:
        self._terms = matching_words(query)
        self._names = frozenset(whole_names(query.lower()))
        words = dict.fromkeys(word[:SNIPPET_CHARS] for word in query.split()) if substrings else {}
        literals = sorted(words, key=len, reverse=True)[:_MAX_LITERALS]
        either = regex.sub(_ANY_I, _ANY_I, "|".join(map(regex.escape, literals)))
        self._pattern = regex.compile(either, regex.I) if literals else None
        self._is_one_literal = len(literals) == 1

    def snippet(self, text: str) -> tuple[str, list[str]]:
        """A short passage on one line with its matches marked, and the different matches."""
        spans = self._spans(text, SNIPPET_CHARS)
        start, end = _best_window(text, spans, SNIPPET_CHARS)
        pieces, position = [], start
        for first, last in _joined([(a, min(b, end)) for a, b in spans if start <= a < end]):
            pieces += [text[position:first], _MARK, text[first:last], _MARK]
            position = last
        passage = " ".join(("".join(pieces) + text[position:end]).split())
        matches = list(dict.fromkeys(pieces[2::4]))
        return _with_ellipses(passage, start > 0, end < len(text)), matches

    def excerpt(self, text: str, chars: int) -> str:
        """A longer passage, verbatim."""
        start, end = _best_window(text, self._spans(text, chars), chars)
        return _with_ellipses(text[start:end], start > 0, end < len(text))

    def _spans(self, text: str, chars: int) -> list[Span]:
        spans: list[Span] = []
        if self._pattern:
            # The search for one match may be long, so it lets go of the GIL.
            if not (first := self._pattern.search(text, concurrent=True)):
                return []
            # No passage has more of a single word than the first that has it.
            end = first.end() + chars if self._is_one_literal else len(text)
            found = self._pattern.finditer(text, first.start(), end, concurrent=True)
            return [match.span() for match in islice(found, _MAX_SPANS)]
        spoken = languages_of(text) if self._terms else ()
        for match in TOKEN.finditer(text, concurrent=False) if self._terms else ():
            run, word = match.groups()
            if word and self._matches(word, spoken):
                spans.append(match.span())
            for offset in range(len(run or "")):
                for width in (2, 1):
                    piece = run[offset : offset + width]
                    if piece in self._terms:
                        spans.append((match.start() + offset, match.start() + offset + len(piece)))
                        break
            if len(spans) >= _MAX_SPANS:
                break
        # A whole name adds to its parts' spans, so that its passage is the best.
        names = WHOLE_NAME.finditer(text) if self._names else ()
        whole = (m.span() for m in names if not self._names.isdisjoint(indexed_terms(m[0])[0]))
        return sorted([*spans[:_MAX_SPANS], *islice(whole, _MAX_SPANS)])

    def _matches(self, word: str, spoken: Languages) -> bool:
        terms_of = _cached_terms if len(word) <= _LONGEST_WORD else _terms_of
        return not self._terms.isdisjoint(terms_of(word, spoken))


def _terms_of(word: str, spoken: Languages) -> tuple[str, ...]:
    return (*indexed_terms(word)[0], *own_stems(word, spoken))


_cached_terms = lru_cache(maxsize=50_000)(_terms_of)


def _best_window(text: str, spans: list[Span], chars: int) -> Span:
    """The stretch of `chars` that whose different matches are longest. Long words are rarer."""
    if len(text) <= chars:
        return 0, len(text)
    lead = chars // 4
    best, most, ahead = 0, 0, 0
    inside: Counter[str] = Counter()
    for first, last in spans:
        while ahead < len(spans) and spans[ahead][0] < first + chars - lead:
            inside[text[slice(*spans[ahead])].lower()] += 1
            ahead += 1
        if (worth := sum(map(len, +inside))) > most:
            best, most = first, worth
        inside[text[first:last].lower()] -= 1
    start = max(0, min(best - lead, len(text) - chars))
    end = start + chars
    if start and (space := text.find(" ", start, min(start + _LONGEST_WORD, best))) >= 0:
        start = space + 1
    if end < len(text) and (space := text.rfind(" ", max(end - _LONGEST_WORD, best), end)) >= 0:
        end = space
    return start, end


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for first, last in spans:
        if joined and first <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(last, joined[-1][1]))
        else:
            joined.append((first, last))
    return joined


def _with_ellipses(passage: str, before: bool, after: bool) -> str:
    return f"{'…' if before else ''}{passage}{'…' if after else ''}"
