"""Forms of sentence that a rule knows better than the classifier's examples do."""

import re

from recalld_server.profile.wording import (
    BETWEEN_CLAUSES,
    STYLES,
    Wording,
    asks,
    has,
    headings_of,
    personal_clauses,
    stands,
    wording,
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
_SEARCH = re.compile(r"(?:(?!(?:my|our|no|lives?|is|are) )[\w-]+ ){1,4}near me\W*", re.IGNORECASE)
_TELLS_MORE = re.compile(
    r"\b(?:i|im|ive|we|each|instead|take my"
    r"|(?:my|our) (?:new|[\w ]{1,30}(?: is| has| are|['’]s an?)))\b",
    re.IGNORECASE,
)
_NAME = r"(?!done|back|here|sorry|ready|good|fine|confused|\w+day)(?-i:[A-ZÀ-Þ][a-zß-ÿ]+)"
_GREETING = r"(?:hi|hey+|h[ae]llo|hola|bonjour|good \w+)\b[\w ]{0,10}[,!]? "
_PLAIN_FACT = re.compile(
    rf"(?:{_GREETING}(?:this is|it['’]?s)|(?:{_GREETING})?(?:i['’]?m|i am|ich bin))"
    rf" {_NAME}(?:[.!]?$| (?:from|aus) |,? (?:btw|by the way))"
    r"|\d{1,5}[a-z]?,? (?-i:(?:[A-Z]\w+ ){1,2}"
    r"(?:Road|Rd|Street|St|Avenue|Ave|Lane|Way|Drive|Close)),[\w ,]+\.?$"
    r"|i (?:live in|work (?:as|at|for) (?!\d)|prefer (?!th|it\b|you|not|option|\w+ \w\b)"
    r"|have (?:two|three|four|\d) (?:kids|child)|take \w{4,}(?:ine?|ol|pril|pam)[.!]?$)",
    re.IGNORECASE,
)
_PLAIN_WISH = re.compile(
    rf"(?:please )?(?:(?:call me {_NAME}|be brief|be concise)[.!]?$|(?:always|never) "
    r"(?:(?:recommend|suggest|mention|offer|push|force|commit|merge|rebase|deploy|edit|touch|drop"
    r"|delete|install|include|show|ask|confirm|send|email|book|order)\b(?! th(?:is|at)\b)"
    r"|(?!been|had|was|did|got|\w+ed\b)(?:\S+ ){2,20}when(?:ever)? (?:i|you)\b)"
    r"|stop (?:trying to sell|(?:call|offer|send|remind|email|sell)ing) me\b)",
    re.IGNORECASE,
)
_FROM_NOW = re.compile(
    r"\b(?:(?<!day )(?<!days )(?<!week )(?<!weeks )from (?:now|here) on"
    r"|going forward|in future\W*$)",
    re.IGNORECASE,
)
_OWN_RESOLVE = re.compile(r"\bi(?:['’](?:ll|m)| will| am)\b", re.IGNORECASE)
_CORRECTION = re.compile(
    r"(?:correction|korrektur|corrección|correção|correzione) ?:|.{0,20}\bi misspoke"
    r"|(?:my|our) [\w ]{1,30} (?:changed|switched) to\b|.{1,60} (?:taken|took) over from",
    re.IGNORECASE,
)
# The least `lasting` of a plain statement, of an outright correction, and of other news. The last
# is just enough for a sentence to be stored.
_LEAST_PLAIN, _LEAST_CORRECTION, _LEAST_NEWS = 0.9, 0.35, 0.05
_FOR_ONCE = re.compile(
    r"\b(?:for (?:now|today|tonight|the moment|this (?:one|trip|order|task))|this time|this once)\b"
    r"|^(?:please )?(?:don['’]?t|do not) [\w ]+ yet\b",
    re.IGNORECASE,
)
# What is so "for now" of these, or of a home or a job, still outlasts a conversation.
_HEALTH = ("allergy", "condition", "medication", "injury", "diet")
_PERMISSION = re.compile(
    r"(?:(?:ok|okay|yes|yeah),? )?(?:(?:you|u) (?:can|may)|go ahead and|feel free to) (?:just )?"
    r"[\w-]+ (?:the|th(?:is|at|ese|ose|em)|it|all|every\w*)\b",
    re.IGNORECASE,
)
_UNASKED = re.compile(r"\b(?:no need to|without) (?:ask|check|confirm)", re.IGNORECASE)
_ASKER = re.compile(r"\b(?:do|can|could|should|shall) i\b", re.IGNORECASE)


def is_errand(text: str) -> bool:
    """A search, or a command to do something once, which says no more of its speaker than "my"."""
    command = _COMMAND.match(text)
    headings = headings_of(command[1].lower()) if command else []
    may_be_fact = "routine" in headings and _TERSE_FACT.match(text)
    if may_be_fact or not ("errand" in headings or _SEARCH.fullmatch(text)):
        return False
    own, start = wording(text), command.end(1) if command else 0
    tells_more = BETWEEN_CLAUSES.search(text, start) or _TELLS_MORE.search(text)
    return not (tells_more or has(own, "liking", "allergy", "diet") or stands(text, own))


def is_permission(text: str) -> bool:
    """Leave to do something to a particular thing, which must not outlast its task."""
    if not _PERMISSION.match(text):
        return False
    own = wording(text)
    tells_more = has(own, *STYLES, "replies", "self") and not _UNASKED.search(text)
    return not (tells_more or stands(text, own) or has(own, "liking", *_HEALTH))


def is_plain_wish(text: str, own: Wording) -> bool:
    ends_style = text.lower().startswith("no more ") and has(own, *STYLES)
    return ends_style or bool(_PLAIN_WISH.match(text))


def _is_from_now(text: str) -> bool:
    """Neither a question nor an "I'll keep that in mind going forward"."""
    if text.endswith("?") or not (marked := _FROM_NOW.search(text)):
        return False
    return not _OWN_RESOLVE.search(BETWEEN_CLAUSES.split(text[: marked.end()])[-1])


def least_lasting(text: str, own: Wording) -> float:
    """A short sentence has few features, so the classifier may doubt even a plain one."""
    if is_for_its_turn(text, own):
        return 0
    if _PLAIN_FACT.match(text) or _is_from_now(text) or is_plain_wish(text, own):
        return _LEAST_PLAIN
    return _LEAST_CORRECTION if _CORRECTION.match(text) else _LEAST_NEWS * is_news(text, own)


def is_for_its_turn(text: str, own: Wording) -> bool:
    """It says so, or it is a request that names neither its speaker nor a later turn."""
    if _FOR_ONCE.search(text) and not (has(own, "habit", "change", *_HEALTH) or _is_from_now(text)):
        clauses = personal_clauses(text) if BETWEEN_CLAUSES.search(text) else [text]
        if not any(has(wording(clause), "home", "job") for clause in clauses):
            return True
    if not asks(text) or stands(text, own) or has(own, "liking", "allergy", "diet"):
        return False
    # The "I" of "What do I wear?" tells nothing.
    return not has(wording(_ASKER.sub("", text, 1)), "self")


def is_news(text: str, own: Wording) -> bool:
    is_marked = has(own, "change", "news", "^reversal") or text.lower().startswith("no more ")
    return bool(is_marked or _CORRECTION.match(text)) and not is_for_its_turn(text, own)
