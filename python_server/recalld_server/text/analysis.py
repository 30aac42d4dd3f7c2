"""Text into terms: blind to case and accents, stemmed, and in pairs for unspaced scripts.

Each word gives a term, stemmed as English. Beside those a text has variants: whole names, the parts
of camelCase words, and stems in its own language. A row without variants is still found by its
terms. Both are stored as 64-bit hashes, so a change to them must raise DERIVED_VERSION.
"""

import hashlib
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import numpy as np
import numpy.typing as npt
import regex

from recalld_server.text import languages
from recalld_server.text.english import IRREGULAR_FORMS, STOP_WORDS
from recalld_server.text.languages import Languages
from recalld_server.text.names import camel_parts, inner_names, whole_names
from recalld_server.text.normal_forms import normalize

T = TypeVar("T")
# Either the first is a run of unspaced script, or the second is a word.
Token = tuple[str, str]
Terms = npt.NDArray[np.int64]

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
_VOWEL_POINTS = re.compile("[\u0300\u0301\u0640\u064b-\u065f]")
_UNDECOMPOSED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_LETTERS = regex.compile(r"[\p{L}\p{M}]+")
# Between spaces, this gives one term and no variant but its stems.
_PLAIN_WORD = re.compile(r'[("*`]*+([A-Za-z][a-z]*+|[0-9]++)[)"*`.,:;!?]*+')
_PART = re.compile(r"\w+")
_LONGEST_WORD = 128
_MAX_EXPANDED_CHARS = 1024 * 1024
# The start of a text tells its language.
_SAMPLE_CHARS = 500
_MAX_CACHED_WORDS = 50_000
# BM25 barely tells more repeats apart.
_MAX_REPEATS = 12
_SHORT_TEXT_TERMS = 1000
# A hint is part of a query word. It helps to rank, but doesn't make a row a keyword match.
_HINT_WEIGHT = 0.4
# Another form of a query's word counts for less than the word itself, which has the stem too.
_STEM_WEIGHT = 0.7
# A whole name weighs as much as its parts together, within these bounds.
_NAME_WEIGHTS = (2, 4)
# Keeps stems in other languages from matching English words.
_FOREIGN = "~"


@dataclass(frozen=True, slots=True)
class Document:
    # A term's repeats stand together.
    terms: Terms
    length: int
    # For substring matches, as UTF-8.
    folded: bytes


@dataclass(frozen=True, slots=True)
class QueryTerms:
    # The terms, then the variants, and then the hints.
    ids: list[int]
    weights: list[float]
    term_count: int
    # A row that holds any of this many first ids is a keyword match.
    match_count: int

    @property
    def name_places(self) -> list[int]:
        """Where the whole names are. Nothing else weighs as much."""
        return [place for place, weight in enumerate(self.weights) if weight >= _NAME_WEIGHTS[0]]


def fold_case(text: str) -> str:
    """PostgreSQL's text can't hold NUL, and İ folds to an i with a second dot."""
    return normalize("NFC", text.casefold().replace("i\u0307", "i")).replace("\0", "\ufffd")


def fold_for_match(text: str) -> str:
    """I is the capital of ı in Turkish and of i elsewhere, so all three must match each other."""
    return fold_case(text).replace("ı", "i")


def _bare(text: str) -> str:
    """In lower case and without accents."""
    if text.isascii():
        return text.lower()
    # A letter decomposes into at most three characters, but a ligature into as many as 18.
    most = max(_MAX_EXPANDED_CHARS, 3 * len(text))
    bare = _ACCENTS.sub("", normalize("NFKD", _SUFFIX_MARKS.sub(" ", text))[:most].casefold())
    return normalize("NFC", bare).translate(_UNDECOMPOSED)


def tokens_of(text: str) -> list[Token]:
    return _ASCII_TOKEN.findall(text) if text.isascii() else TOKEN.findall(text, concurrent=False)


class WordCache(dict[str, T]):
    """Faster than lru_cache. Long words are not held, so that its memory is bounded."""

    def __init__(self, compute: Callable[[str], T]) -> None:
        self._compute = compute

    def __missing__(self, word: str) -> T:
        result = self._compute(word)
        if len(word) <= _LONGEST_WORD:
            if len(self) >= _MAX_CACHED_WORDS:
                self.clear()
            self[word] = result
        return result


def _stem(word: str) -> str:
    if len(word) > _LONGEST_WORD:
        return word
    return languages.stem_in("english", IRREGULAR_FORMS.get(word, word))


def hash_text(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def _plain_id(chunk: str) -> int | None:
    plain = _PLAIN_WORD.fullmatch(chunk)
    return term_id(stem(plain[1].lower())) if plain else None


stem: Callable[[str], str] = WordCache(_stem).__getitem__
term_id: Callable[[str], int] = WordCache(hash_text).__getitem__
_plain_ids = WordCache(_plain_id)


def _pairs(run: str) -> list[str]:
    return [run[i : i + 2] for i in range(len(run) - 1)] or [run]


def _pieces(run: str, word: str) -> list[str]:
    """The characters of a run, or the parts of a name such as ERR_4471."""
    if len(run) > 1:
        # Otherwise each character of a long run would be a string of its own.
        return list(map(sys.intern, run))
    return [stem(part) for part in word.split("_") if part] if "_" in word else []


def _all_pieces(tokens: list[Token]) -> list[str]:
    return [piece for run, word in tokens if run or "_" in word for piece in _pieces(run, word)]


def words(text: str) -> list[str]:
    """The text's terms in order, without English stop words."""
    return _terms(token for token in tokens_of(_bare(text)) if token[1] not in STOP_WORDS)


def _terms(tokens: Iterable[Token]) -> list[str]:
    return [term for run, word in tokens for term in (_pairs(run) if run else (stem(word),))]


@lru_cache(_MAX_CACHED_WORDS)
def _stems(word: str, spoken: Languages) -> tuple[str, ...]:
    """Stemmers need the word's accents, so those are removed afterwards."""
    bare = _bare(word)
    if (own := languages.script_stems(_VOWEL_POINTS.sub("", word))) is not None:
        return tuple(each for each in dict.fromkeys(map(_bare, own)) if each != bare)
    found = (_FOREIGN + _bare(languages.stem_in(language, word)) for language in spoken)
    return tuple(dict.fromkeys(found)) if bare.isascii() and len(bare) > 2 else ()


def _stemmable_words(text: str, spoken: Languages) -> list[str]:
    if not spoken and (text.isascii() or not languages.STEMMED_SCRIPT.search(text)):
        return []
    words = _LETTERS.findall(fold_case(text), concurrent=False)
    return [word for word in words if len(word) <= _LONGEST_WORD]


def languages_of(text: str) -> Languages:
    """Those other than English in which the text's words in Latin script are stemmed."""
    sample = _bare(text[:_SAMPLE_CHARS]).replace("'", " ").replace("’", " ")
    return languages.of_document(sample.split())


def indexed_terms(text: str) -> tuple[list[str], int]:
    """Everything that the text can be found by but for `own_stems`, and its length in terms."""
    bare = _bare(text)
    tokens = tokens_of(bare)
    length = len(terms := _terms(tokens))
    terms += _all_pieces(tokens)
    terms += (each for name in whole_names(bare) for each in (name, *inner_names(name)))
    terms += (stem(_bare(part)) for part in camel_parts(text))
    return terms, length


def own_stems(text: str, spoken: Languages) -> list[str]:
    """The stems of the text's words in `spoken`, or in the language of their script."""
    return [found for word in _stemmable_words(text, spoken) for found in _stems(word, spoken)]


def analyze_document(text: str) -> Document:
    # Most of a text is plain words, which take one lookup each.
    chunks = text.split()
    looked_up = list(map(_plain_ids.__getitem__, chunks))
    ids = [found for found in looked_up if found is not None]
    others = [chunk for chunk, found in zip(chunks, looked_up, strict=True) if found is None]
    terms, length = indexed_terms(" ".join(others)) if others else ([], 0)
    length += len(ids)
    ids += map(term_id, terms)
    # As strings, the terms of Chinese take many times the room of its text.
    del terms
    ids += map(term_id, own_stems(text, languages_of(text)))
    return Document(_in_order(ids), length, fold_case(text).encode())


def _in_order(ids: list[int]) -> Terms:
    """Sorted, and without a term's repeats beyond the most that count."""
    # numpy's sort lets go of the GIL, so a batch of short texts starves the loop (see `off_loop`).
    is_short = len(ids) < _SHORT_TEXT_TERMS
    terms = np.array(sorted(ids) if is_short else ids, np.int64)
    if not is_short:
        terms.sort()
    if len(terms) <= _MAX_REPEATS:
        return terms
    counts = np.ones(len(terms), np.bool_)
    np.not_equal(terms[_MAX_REPEATS:], terms[:-_MAX_REPEATS], out=counts[_MAX_REPEATS:])
    return terms[counts]


def _read_query(text: str) -> tuple[list[str], dict[str, float], list[str]]:
    """Its terms, its variants with their weights, and its hints. None is in two of them."""
    bare = _bare(text)
    tokens = tokens_of(bare)
    spoken, stop_words = languages.of_query((word for _, word in tokens if word))
    if not (text[1:].islower() or text.isupper()):
        stop_words -= {word.lower() for word in _ACRONYM.findall(text)}
    if all(word in stop_words for _, word in tokens):
        stop_words = frozenset()
    tokens = [token for token in tokens if token[1] not in stop_words]
    lone_kanji = [] if text.isascii() else _LONE_KANJI.findall(normalize("NFKC", text))
    terms = dict.fromkeys(_terms(tokens) + lone_kanji)

    parts = [part for part in map(_bare, camel_parts(text)) if part not in STOP_WORDS]
    variants = dict.fromkeys(map(stem, parts), _HINT_WEIGHT)
    for word in _stemmable_words(text, spoken):
        if _bare(word) not in stop_words:
            variants |= dict.fromkeys(_stems(word, spoken), _STEM_WEIGHT)
    least, most = _NAME_WEIGHTS
    for name in whole_names(bare):
        variants = dict.fromkeys(inner_names(name), _HINT_WEIGHT) | variants
        variants[name] = min(max(len(_PART.findall(name)), least), most)
    variants = {variant: weight for variant, weight in variants.items() if variant not in terms}

    hints = dict.fromkeys(_all_pieces(tokens))
    return list(terms), variants, [h for h in hints if h not in terms and h not in variants]


def query_words(text: str) -> tuple[list[str], list[str]]:
    """A query's distinct terms and hints. Stop words count only in a query of nothing else."""
    terms, _, hints = _read_query(text)
    return terms, hints


def matching_words(text: str) -> frozenset[str]:
    """A query's terms and variants."""
    terms, variants, _ = _read_query(text)
    return frozenset([*terms, *variants])


def analyze_query(text: str, *, hints: bool) -> QueryTerms:
    terms, variants, pieces = _read_query(text)
    pieces = pieces if hints else []
    weights = [
        1.0 if term.isascii() or not _HIRAGANA.search(term) else _HINT_WEIGHT for term in terms
    ]
    weights += [*variants.values(), *[_HINT_WEIGHT] * len(pieces)]
    ids = [term_id(term) for term in (*terms, *variants, *pieces)]
    return QueryTerms(ids, weights, len(terms), len(terms) + len(variants))


def speaker_terms(name: str) -> tuple[int, int]:
    """The first and last term of a name, since people are called by either. 0 for none."""
    terms = words(name)
    return (term_id(terms[0]), term_id(terms[-1])) if terms else (0, 0)
