"""Text into terms: blind to case and accents, stemmed, and in pairs for unspaced scripts.

A term is stored as a 64-bit hash, so a change to what this module yields must raise
DERIVED_VERSION.
"""

import hashlib
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import regex
import Stemmer

from recalld_server.search.text.english import IRREGULAR_FORMS, STOP_WORDS

T = TypeVar("T")

# Korean has spaces, but joins its particles to the word before them.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
TOKEN = regex.compile(
    rf"(?V1)([[{_UNSPACED}]&&[\w]]+)|([[\w]--[{_UNSPACED}\ufe0f\u200d]]+"
    r"|\p{Emoji_Presentation}|\p{Extended_Pictographic})"
)
_ASCII_TOKEN = re.compile(r"()(\w+)")
# "IT" and "WHO" are no stop words.
_ACRONYM = re.compile(r"\b(?!(?:AND|OR|NOT)\b)[A-Z]{2,3}\b")
# In Japanese, hiragana is mostly grammar, and a kanji that stands alone in it is a word.
_HIRAGANA = regex.compile(r"\p{Hiragana}")
_LONE_KANJI = regex.compile(r"(?<!\p{Han})\p{Han}(?=\p{Hiragana})")
# Normalizing would make these part of the word before them. After a unit, as in m², they are.
_SUFFIX_MARKS = re.compile(r"[™℠]|(?<=[^\W\d]{3})[¹²³⁰⁴-⁹]+")
# Soft hyphens; Latin, Greek and Cyrillic accents; and Hebrew and Arabic vowel points.
_ACCENTS = re.compile("[\xad\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f]")
_UNDECOMPOSED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_LONGEST_WORD = 128
_MAX_CACHED_WORDS = 50_000
# BM25 barely tells more repeats apart.
_MAX_REPEATS = 12
# A hint is part of a query word. It helps to rank, but doesn't make a row a keyword match.
_HINT_WEIGHT = 0.4


@dataclass(frozen=True, slots=True)
class Document:
    # A term's repeats stand together.
    terms: list[int]
    length: int
    # For substring matches.
    folded: str


@dataclass(frozen=True, slots=True)
class QueryTerms:
    # The terms, and after them the hints.
    ids: list[int]
    weights: list[float]
    term_count: int


def fold_case(text: str) -> str:
    """PostgreSQL's text can't hold NUL, and İ would fold to an i with a second dot."""
    return unicodedata.normalize("NFC", text.replace("İ", "i").casefold()).replace("\0", "\ufffd")


def _tokens(text: str) -> list[tuple[str, str]]:
    """Pairs in which either the first is a run of unspaced script, or the second is a word."""
    if text.isascii():
        return _ASCII_TOKEN.findall(text.lower())
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", _SUFFIX_MARKS.sub(" ", text)).casefold())
    return TOKEN.findall(unicodedata.normalize("NFC", bare).translate(_UNDECOMPOSED))


def _cached(compute: Callable[[str], T]) -> Callable[[str], T]:
    """Long words are not cached, so that the cache's memory is bounded."""
    cached = lru_cache(_MAX_CACHED_WORDS)(compute)
    return lambda word: cached(word) if len(word) <= _LONGEST_WORD else compute(word)


def _stem(word: str) -> str:
    if len(word) > _LONGEST_WORD:
        return word
    # A Stemmer can't be shared between threads, and is cheap to make.
    return str(Stemmer.Stemmer("english", 0).stemWord(IRREGULAR_FORMS.get(word, word)))


def hash_text(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


stem = _cached(_stem)
term_id = _cached(hash_text)


def _pairs(run: str) -> list[str]:
    return [run[i : i + 2] for i in range(len(run) - 1)] or [run]


def _pieces(run: str, word: str) -> list[str]:
    """The characters of a run, or the parts of a name such as ERR_4471."""
    if len(run) > 1:
        return list(run)
    return [stem(part) for part in word.split("_") if part] if "_" in word else []


def words(text: str) -> list[str]:
    """The text's terms in order, without stop words."""
    return _terms([token for token in _tokens(text) if token[1] not in STOP_WORDS])


def _terms(tokens: list[tuple[str, str]]) -> list[str]:
    return [term for run, word in tokens for term in (_pairs(run) if run else (stem(word),))]


def indexed_terms(text: str) -> tuple[list[str], int]:
    """Everything that the text can be found by, and its length in terms."""
    tokens = _tokens(text)
    terms = _terms(tokens)
    pieces = [piece for run, word in tokens if run or "_" in word for piece in _pieces(run, word)]
    return terms + pieces, len(terms)


def analyze_document(text: str) -> Document:
    terms, length = indexed_terms(text)
    ids = sorted(map(term_id, terms))
    later = zip(ids[_MAX_REPEATS:], ids, strict=False)
    ids[_MAX_REPEATS:] = [term for term, earlier in later if term != earlier]
    return Document(ids, length, fold_case(text))


def query_words(text: str) -> tuple[list[str], list[str]]:
    """A query's distinct terms and hints. Stop words count only in a query of nothing else."""
    tokens = _tokens(text)
    acronyms = () if text.isupper() else {word.lower() for word in _ACRONYM.findall(text)}
    tokens = [t for t in tokens if t[1] not in STOP_WORDS or t[1] in acronyms] or tokens
    lone_kanji = [] if text.isascii() else _LONE_KANJI.findall(unicodedata.normalize("NFKC", text))
    terms = dict.fromkeys(_terms(tokens) + lone_kanji)
    hints = dict.fromkeys(piece for token in tokens for piece in _pieces(*token))
    return list(terms), [hint for hint in hints if hint not in terms]


def analyze_query(text: str, *, hints: bool) -> QueryTerms:
    terms, pieces = query_words(text)
    pieces = pieces if hints else []
    weights = [
        1.0 if term.isascii() or not _HIRAGANA.search(term) else _HINT_WEIGHT for term in terms
    ]
    weights += [_HINT_WEIGHT] * len(pieces)
    return QueryTerms([term_id(term) for term in terms + pieces], weights, len(terms))


def speaker_terms(name: str) -> tuple[int, int]:
    """The first and last term of a name, since people are called by either. 0 for none."""
    terms = words(name)
    return (term_id(terms[0]), term_id(terms[-1])) if terms else (0, 0)
