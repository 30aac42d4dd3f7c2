"""The sentences of a message that could be lines of its speaker's profile."""

import re
from collections.abc import Iterator

from recalld.v1.common_pb2 import Entry
from recalld_server.messages.speakers import role_of, text_of
from recalld_server.profile.forms import is_errand, is_permission
from recalld_server.profile.own_words import GAP, own_words
from recalld_server.text.excerpts import Span
from recalld_server.text.secrets.masking import MASK

_NOT_PEOPLE = frozenset(("assistant", "model", "ai", "system", "developer", "tool", "function"))
# What lies beyond these in one message was pasted, not typed.
_READ_CHARS, _MAX_SENTENCES = 8_000, 40
_MIN_CHARS, _HEADING_CHARS, _PIECE_CHARS, _MAX_CHARS = 4, 20, 60, 400

_END = re.compile(rf"[.!?…؟।]+[\"'”’»)]?(?=\s|$)|[。！？]+|(?=[\n{GAP}])|\Z")
_START = re.compile(
    rf"(?:(?:[-*•–]|\d{{1,2}}[.)]) +(?:\[.\] )?|{re.escape(MASK)} (?=[A-Z]))?(?=[^\s{GAP}])"
)
_ABBREVIATION = re.compile(
    r"(?:\b(?i:dra?|mrs?|ms|prof|st|mt|sra?|mme|vs|approx|e\.g|i\.e|z\. ?b|bzw|ca)"
    r"|(?<![\w'’])(?<!\b[Vv]itamin )(?<!\b[Hh]epatitis )(?<!\b[Tt]ype )(?<!\b(?i:in) )[A-HJ-Z])\.$"
)
# These end a sentence only before a capital.
_MAY_END = re.compile(r"(?:\b(?:etc|inc|ltd|jr|[ap]\.m)|\.\.)\.$", re.IGNORECASE)
_BEFORE_CLAUSE = re.compile(r",? (?:and|but|so|also) (?=(?:i|my|we)\b)|[,;] (?=i\b)", re.IGNORECASE)
_PAUSE = re.compile(r"[,;] |[，；、]")
# Too short to tell anything of the one who asks, as in "What should I eat?".
_BARE_QUESTION = re.compile(r"(?:wh\w+|how)(?: (?!my |our )[\w'’]+){1,4}\?", re.IGNORECASE)
# The classifier takes the name in "Hey Ana!" for its speaker's, and "No worries" for a wish.
_NICETY = (
    r"(?i:hey|hi|hello|bye|wow|oh|aw+|yeah|yep|yup|ok(?:ay)?|sure|thanks|thank you|congrats|sorry"
    r"|definitely|absolutely|totally|cool|awesome|take care|stay safe|no (?:worries|problem)"
    r"|(?:nice|good|great)(?: job| work)?|long time,? no \w+|i agree|hola|gracias|merci|danke)"
)
_GREETING = re.compile(rf"(?:{_NICETY}[\s,!.–-]+)+(?:[A-ZÀ-Þ]\w+[\s,!.–-]*)?(?:{_NICETY}\W*)*")
# It points back at something that only the sentence before names.
_LEANS_BACK = re.compile(
    r"(?:(?:and|but|so|now|well|yeah|also),? )?"
    r"(?:(?:s?he|they|his|her|their|ella|él|elle|ele|ela|она?)\b"
    r"|(?:i|we)\b(?: ?[\w'’]+){1,4}? (?:it|them|him|her|there|one)"
    r"(?: (?:now|any ?more|daily|though|too|a lot|(?:every|for|since) [\w ]{1,20}))?[.!]*$)"
    r"|[他她]|彼|그녀",
    re.IGNORECASE,
)
# Beside what was masked: words about a secret, and numbers that identify, in any form.
_SECRET = re.compile(
    rf"{re.escape(MASK)}|\b(?:pass(?:word|code|phrase|wort)|ssn|contraseña|clave|senha"
    r"|mot de passe|wachtwoord|пароль|(?:card|account|security|passport) number"
    r"|(?:door|gate|alarm|access|security) code)\b"
    r"(?! manager)[^.!?]{0,40}?(?:\b(?:is|was|to|es|est|ist|lautet|é|è)\b|['’]s\b|[:=—]|\d{4})"
    r"|密码|密碼|パスワード|暗証番号|비밀번호|(?:\d[ -]?){13}|\b(?=[a-z_-]{0,30}\d)[\w-]{24}",
    re.IGNORECASE | re.ASCII,
)


def candidates(entry: Entry) -> list[Span]:
    """Places in `text_of(entry)`, in order. They don't overlap."""
    if role_of(entry).lower() in _NOT_PEOPLE:
        return []
    text = own_words(text_of(entry)[:_READ_CHARS])
    found: list[Span] = []
    harmless = (own for own in _sentences(text) if not _SECRET.search(text[own[0] : own[1]]))
    for start, end in (piece for own in harmless for piece in _pieces(text, *own)):
        if found and _LEANS_BACK.match(text, start, end):
            first, last = found[-1]
            if text[last:start] in ("", " ", "  ", "\n") and end - first <= _MAX_CHARS:
                start = found.pop()[0]
        found.append((start, end))
    return [own for own in found if _may_stand(text[own[0] : own[1]])][:_MAX_SENTENCES]


def _may_stand(sentence: str) -> bool:
    is_heading = sentence.endswith((":", "：")) and len(sentence) <= _HEADING_CHARS
    is_task = is_errand(sentence) or is_permission(sentence)
    says_nothing = is_heading or is_task or _BARE_QUESTION.fullmatch(sentence)
    is_greeting = len(sentence) <= _PIECE_CHARS and _GREETING.fullmatch(f"{sentence} ")
    return _MIN_CHARS <= len(sentence) <= _MAX_CHARS and not (says_nothing or is_greeting)


def _sentences(text: str) -> Iterator[Span]:
    position = 0
    while opening := _START.search(text, position):
        start = opening.end()
        position = next(end.end() for end in _END.finditer(text, start + 1) if _ends(text, end))
        # What leads into a quotation, or trails one, says nothing without it.
        before, after = text[max(0, start - 2) : start], text[position : position + 1]
        is_cut = after == GAP and text[position - 1] not in ".!?。！？"
        if not (is_cut or (GAP in before and "\n" not in before and text[start] in ",;")):
            yield start, start + len(text[start:position].rstrip())


def _ends(text: str, end: re.Match[str]) -> bool:
    if not end[0] or text[end.end() : end.end() + 1] != " ":
        return True
    tail = (max(0, end.end() - 12), end.end())
    if _MAY_END.search(text, *tail):
        return text[end.end() + 1 : end.end() + 2].isupper()
    return not _ABBREVIATION.search(text, *tail)


def _pieces(text: str, start: int, end: int) -> Iterator[Span]:
    """A sentence that is too long is cut before each new clause, or else at pauses."""
    if end - start > _MAX_CHARS:
        cut = _BEFORE_CLAUSE if _BEFORE_CLAUSE.search(text, start, end) else _PAUSE
        while pause := cut.search(text, start + _PIECE_CHARS, end):
            yield start, pause.start()
            start = pause.end()
    yield start, end
