"""What the classifier reads of a sentence's words. Each feature is a number, its hash."""

import re
import zlib
from functools import lru_cache
from itertools import combinations, pairwise
from typing import NamedTuple

from recalld_server.profile.labelled import SUBJECTS, cues
from recalld_server.text.analysis import TOKEN, fold_case
from recalld_server.text.traits import asks_unmarked

_READ_CHARS = 500
_STEM_CHARS, _ENDING_CHARS, _LONGEST_CUE = 4, 3, 14
BETWEEN_CLAUSES = re.compile(
    r"[,;:.] | [-–] |[，；、。—()]"
    r"| (?:and|but|because|since|as|so|porque|pero|weil|aber|mais|mas) ",
    re.IGNORECASE,
)
_SUPPOSES = re.compile(r"\b(?:if|whether|si|wenn|falls|se)\b", re.IGNORECASE)
STYLES = ("length", "format", "emojis", "language", "units", "tone", "address")
_REQUESTS = re.compile(r"\b(?:can|could|would|will) (?:you|u)\b", re.IGNORECASE)
_STATES = re.compile(
    r"(?:(?:for|in|on|as|at|by|speaking|\w+ly)\b[^,]{0,30}, |(?:and|but|so|also|plus),? )?"
    r"(?:i|im|ive|we|my|our|it|the|this|is|are|does|do(?= (?:you|i) ))\b",
    re.IGNORECASE,
)
_WANTS = re.compile(
    r"(?:\w+,? )?i\S{0,2} (?:\S+ )?(?:want|need|like|rather|prefer|hate|take back)|.*please",
    re.IGNORECASE,
)


class Wording(NamedTuple):
    # Its words, their starts and endings, and their pairs. Unspaced scripts go by character.
    words: list[int]
    # The headings that its words are under in `cues.txt`, and their pairs.
    cues: list[int]


def wording(text: str) -> Wording:
    text = fold_case(text[:_READ_CHARS]).replace("’", "").replace("'", "")
    words: list[str] = []
    headings: set[str] = set()
    for run, word in TOKEN.findall(text):
        words += run or [word]
        headings.update(_headings_of_run(run) if run else headings_of(word))
    ending = "?" if text.rstrip().endswith(("?", "？")) else "$"
    pairs = {_hash(f"{a} {b}") for a, b in pairwise(["^", *words, ending])}
    general = {"subject" if own in SUBJECTS else own for own in headings} | {ending}
    general.add("self" if "self" in headings else "nobody")
    opening = (f"^{own}" for word in words[:1] for own in headings_of(word) if own in general)
    together = map("+".join, combinations(sorted(general), 2))
    found = {"", *headings, *general, *opening, *together}
    return Wording(list(pairs.union(*map(_parts, words))), [_hash(f"[{own}]") for own in found])


def asks(text: str) -> bool:
    is_marked = text.rstrip().endswith(("?", "？"))
    return is_marked or asks_unmarked(text) or bool(_REQUESTS.search(text))


def may_be_wish(text: str, own: Wording) -> bool:
    """A request must reach beyond its turn, and a statement must be about the replies."""
    if asks(text):
        is_question = has(own, "^asking") and not _REQUESTS.match(text)
        return stands(text, own) and not (is_question or _STATES.match(text))
    is_about_style = has(own, *STYLES) and (has(own, "change") or bool(_WANTS.match(text)))
    is_about_replies = is_about_style or has(own, "you", "replies")
    return not _STATES.match(text) or (is_about_replies and not has(own, "musing"))


def stands(text: str, own: Wording) -> bool:
    return has(own, "habit", "change", "standing") or "from now" in text.lower()


def personal_clauses(text: str) -> list[str]:
    """The clauses in which the speaker names themselves, if the text has several."""
    clauses = BETWEEN_CLAUSES.split(text[:_READ_CHARS])
    if len(clauses) == 1:
        return []
    return [own for own in clauses if has(wording(own), "self") and not _SUPPOSES.search(own)]


def has(own: Wording, *headings: str) -> bool:
    return any(_hash(f"[{heading}]") in own.cues for heading in headings)


@lru_cache(1 << 14)
def headings_of(word: str) -> list[str]:
    forms = [word, *(f"{word[:end]}*" for end in range(1, min(len(word), _LONGEST_CUE) + 1))]
    return [heading for form in forms for heading in cues().get(form, ())]


def _headings_of_run(run: str) -> list[str]:
    pieces = (run[at : at + size] for size in range(1, 7) for at in range(len(run) - size + 1))
    known = cues()
    return [own for piece in pieces for form in (piece, f"{piece}*") for own in known.get(form, ())]


@lru_cache(1 << 14)
def _parts(word: str) -> tuple[int, ...]:
    if len(word) <= _ENDING_CHARS:
        return (_hash(word),)
    return tuple(map(_hash, (word, f"{word[:_STEM_CHARS]}-", f"-{word[-_ENDING_CHARS:]}")))


def _hash(feature: str) -> int:
    return zlib.crc32(feature.encode(errors="replace"))
