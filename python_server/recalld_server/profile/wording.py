"""What the classifier reads of a sentence's words. Each feature is a number, its hash."""

import re
import zlib
from functools import lru_cache
from itertools import combinations, pairwise
from typing import NamedTuple

from recalld_server.profile.labelled import SUBJECTS, cues
from recalld_server.text.analysis import TOKEN, fold_case

_READ_CHARS = 500
_STEM_CHARS, _ENDING_CHARS, _LONGEST_CUE = 4, 3, 14
_BETWEEN_CLAUSES = re.compile(
    r"[,;:.] | [-–] |[，；、。—()]"
    r"| (?:and|but|because|since|as|so|porque|pero|weil|aber|mais|mas) ",
    re.IGNORECASE,
)
_SUPPOSES = re.compile(r"\b(?:if|whether|si|wenn|falls|se)\b", re.IGNORECASE)
_STYLES = ("length", "format", "emojis", "language", "units", "tone", "address")
_REQUESTS = re.compile(r"\b(?:can|could|would|will) (?:you|u)\b", re.IGNORECASE)
# Many people type no question mark.
_OPENS_QUESTION = re.compile(
    r"(?:(?:wh\w+|how)(?: \w+){0,2}? (?:is|are|do|does|should|can)"
    r"|(?:can|should|do|am) i|(?:is|are|does) (?:it|a|an|there|that|this))\b",
    re.IGNORECASE,
)
# Its object tells "Book my flight" from "Book clubs are my thing".
_COMMAND = re.compile(
    r"(?:(?:please|ok|okay|now|and|also|just|then|bitte|(?:can|could|would|will) (?:you|u)),? )*"
    r"(\w+)[ -](?:back |up |off )?(?:\W?\d|(?:me|us|my|our|the|an?|some\w*|th(?:is|at|ese|ose)"
    r"|to(?! me\b)|mi[rs]?|mich|uns|m?ein\w*|d(?:en|ie|as)|un[ae]?|el|l[aeo]s?|algo|moi"
    r"|m(?:on|a|es)|uma?|qualcosa|iets|een|mijn|мне|мо[йюи])\b)",
    re.IGNORECASE,
)
_TERSE_FACT = re.compile(r"\w+ (?:an? |the |\W?\d)", re.IGNORECASE)
_SEARCH = re.compile(r"(?:(?!my |our )[\w-]+ ){1,4}near me\W*", re.IGNORECASE)
_OWN_CLAUSE = re.compile(
    r"\b(?:i|im|ive|we|(?:my|our) (?:new|[\w ]{1,30}(?: is| has| are|['’]s an?)))\b", re.IGNORECASE
)
_PLAIN = re.compile(
    r"(?:hi|hey+|hello|good \w+)\b[\w ]{0,10}[,!]? (?:this is|it['’]?s) (?-i:[A-Z][a-z]+)[.!]?$"
    r"|(?:(?:hi|hello|hey|please)\b[,!]? )?(?:(?:i['’]?m|i am|call me) (?-i:[A-Z][a-z]+)[.!]?$"
    r"|i (?:live in|work (?:as|at|for)|prefer(?! th| it\b| you)"
    r"|have (?:two|three|four|\d) (?:kids|child))"
    r"|(?:always|never) (?:\S+ ){2,20}when(?:ever)? (?:i|you)\b|be (?:brief|concise)[.!]?$)",
    re.IGNORECASE,
)
_FOR_ONCE = re.compile(
    r"\b(?:for (?:now|today|tonight|the moment|this (?:one|trip|order|task))|this time|this once)\b"
    r"|^(?:please )?(?:don['’]?t|do not) [\w ]+ yet\b",
    re.IGNORECASE,
)
_ASKER = re.compile(r"\b(?:do|can|could|should|shall) i\b", re.IGNORECASE)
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
        headings.update(_headings_of_run(run) if run else _headings(word))
    ending = "?" if text.rstrip().endswith(("?", "？")) else "$"
    pairs = {_hash(f"{a} {b}") for a, b in pairwise(["^", *words, ending])}
    general = {"subject" if own in SUBJECTS else own for own in headings} | {ending}
    general.add("self" if "self" in headings else "nobody")
    opening = (f"^{own}" for word in words[:1] for own in _headings(word) if own in general)
    together = map("+".join, combinations(sorted(general), 2))
    found = {"", *headings, *general, *opening, *together}
    return Wording(list(pairs.union(*map(_parts, words))), [_hash(f"[{own}]") for own in found])


def is_news(text: str, own: Wording) -> bool:
    return _has(own, "change", "news", "^reversal") and not is_for_its_turn(text, own)


def asks(text: str) -> bool:
    is_marked = text.rstrip().endswith(("?", "？"))
    is_unmarked = not text.endswith((".", "!")) and _OPENS_QUESTION.match(text)
    return bool(is_marked or is_unmarked or _REQUESTS.search(text))


def may_be_wish(text: str, own: Wording) -> bool:
    """A request must reach beyond its turn, and a statement must be about the replies."""
    if asks(text):
        is_question = _has(own, "^asking") and not _REQUESTS.match(text)
        return _stands(text, own) and not (is_question or _STATES.match(text))
    is_about_style = _has(own, *_STYLES) and (_has(own, "change") or bool(_WANTS.match(text)))
    is_about_replies = is_about_style or _has(own, "you", "replies")
    return not _STATES.match(text) or (is_about_replies and not _has(own, "musing"))


def is_for_its_turn(text: str, own: Wording) -> bool:
    """It says so, or it is a request that names neither its speaker nor a later turn."""
    if _FOR_ONCE.search(text) and not _has(own, "allergy", "habit", "change"):
        return True
    # The "I" of "What do I wear?" tells nothing.
    tells_more = _has(wording(_ASKER.sub("", text, 1)), "self")
    is_personal = tells_more or _has(own, "liking", "allergy", "diet")
    return asks(text) and not (is_personal or _stands(text, own))


def is_plain(text: str) -> bool:
    """It has one of the forms in which people most often introduce themselves or give a rule."""
    return bool(_PLAIN.match(text))


def is_errand(text: str) -> bool:
    """A search, or a command to do something once, which says no more of its speaker than "my"."""
    command = _COMMAND.match(text)
    headings = _headings(command[1].lower()) if command else []
    may_be_fact = "routine" in headings and _TERSE_FACT.match(text)
    if may_be_fact or not ("errand" in headings or _SEARCH.fullmatch(text)):
        return False
    own, start = wording(text), command.end(1) if command else 0
    has_clause = _BETWEEN_CLAUSES.search(text, start) or _OWN_CLAUSE.search(text)
    return not (has_clause or _has(own, "liking", "allergy", "diet") or _stands(text, own))


def _stands(text: str, own: Wording) -> bool:
    return _has(own, "habit", "change", "standing") or "from now" in text.lower()


def personal_clauses(text: str) -> list[str]:
    """The clauses in which the speaker names themselves, if the text has several."""
    clauses = _BETWEEN_CLAUSES.split(text[:_READ_CHARS])
    if len(clauses) == 1:
        return []
    return [own for own in clauses if _has(wording(own), "self") and not _SUPPOSES.search(own)]


def _has(own: Wording, *headings: str) -> bool:
    return any(_hash(f"[{heading}]") in own.cues for heading in headings)


@lru_cache(1 << 14)
def _headings(word: str) -> list[str]:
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
