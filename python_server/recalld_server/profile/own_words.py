"""Blanks out the parts of a message in which the writer doesn't speak as themselves.

Every repeat in these patterns is bounded, or ends the search, so that reading takes linear time.
"""

import re
from collections.abc import Iterable

# Blanked text becomes this, so that places stay as they are and no sentence spans it.
GAP = "\0"
_FLAGS = re.IGNORECASE | re.MULTILINE

_ENCLOSED = re.compile(
    r"(```|~~~|\"\"\"|''')(?s:.*?)(?:\1|\Z)"
    r"|<(private|system[-_]reminder)\b[^<>]{0,200}>(?s:.*?)(?:</\2>|\Z)"
    r"|^ {0,3}<([a-z][\w-]{0,40})(?: [^<>]{0,200})?>(?s:.*?)(?:</\3>|\Z)",
    _FLAGS,
)
_QUOTED = re.compile(
    r"(?<![0-9A-Za-z])\"[^\"]{1,4000}\"|[“„][^“„”]{1,4000}[”“]|«[^«»]{1,4000}»|»[^«»]{1,4000}«"
    r"|「[^「」]{1,4000}」|『[^『』]{1,4000}』|(?<!\w)['‘](?:[^'‘’\n]|\b['’]\b){1,1000}+['’](?!\w)"
)
# A short quotation is a name or a title, unless it speaks of someone.
_TITLE_CHARS = 40
_SPEECH = re.compile(r"\b(?:I|[Mm]y|[Ww]e)\b|[.!?。！？我私]")
# Before words that the user doesn't want to hear.
_BANS = re.compile(r"\b(?:never|don['’]?t|stop) (?:\w+ ){1,4}$", re.IGNORECASE)
_FOREIGN_LINE = re.compile(
    r"^(?:[ \t]{0,8}(?:>|\||//|/\*|#|\$ |\[?\d{4}-\d\d-\d\d[T ]\d|\[?\d\d?:\d\d[\]:])"
    r"|(?: {4}|\t)(?![ \t]*[-*•\d])|.*(?:(?:[{}]|[)\]\d];)[ \t\r]*$|\w\(\)|[=!]=|=>| = )).*",
    re.MULTILINE,
)

_WORK_ON_TEXT = (
    r"translat(?!or)|proof-?read(?!er)|summar[iy]|re-?(?:writ|phras|word)|paraphras|grammar|spell"
    r"|(?:correct|polish) (?:th|my)|correct(?=[:?])|tl;?dr|critique|classif|sentiment|solve\b"
    r"|tradu(?!ct[oer])[cizç]|resum[ea]|resúm|résum"
    r"|corrig|corrij|corregg|riassum|übersetz|korrigier|zusammen|vertaal|перевед|исправ"
)
_KIND_OF_TEXT = (
    r"e-?mail|letter|message|text|paragraph|passage|sentence|essay|abstract|article|review|post"
    r"|bio|draft|story|poem|lyrics|transcript|excerpt|exercise|(?:math|word) problem|riddle"
    r"|note|log|cv|wrote|writes|sent(?: me| us)?(?: this)?|said|says|reads|texted|replied|asks|add"
    r"|(?:got|received|found|read|check|fix|edit|improve|shorten|answer|reply to) (?:this|these)"
    r"|check my \w+"
    r"|correo|carta|mensaje|texto|frase|dice|escribió|llegado|courriel|lettre|texte|écrit|brief"
    r"|nachricht|schreibt|schrieb|mensagem|messaggio|testo|bericht|письмо|текст"
)
_UNSPACED_WORK = "翻译|翻譯|润色|总结|改写|邮件|文章|翻訳|訳して|要約|添削|メール|번역|요약|교정"
_INTRODUCES = rf"\b(?:{_WORK_ON_TEXT})|\b(?:{_KIND_OF_TEXT})s?\b|{_UNSPACED_WORK}"
# All that follows one of these was pasted.
_BEFORE_PASTE = re.compile(
    rf"(?:{_INTRODUCES})[^:：\n.]{{0,80}}(?::(?![\d/)(])|：)"
    rf"|(?:\b(?:{_WORK_ON_TEXT})|{_UNSPACED_WORK}|\b(?:this|following|below|my) (?:\w+ )?"
    rf"(?:{_KIND_OF_TEXT})s?\b)[^\n]{{0,80}}(?=\n)"
    rf"|\b(?:{_WORK_ON_TEXT})\w{{0,9}} (?:this|the following)\b[^.?!\n]{{0,40}}[.?!]",
    _FLAGS,
)
# These introduce what the user says of themselves.
_ABOUT_SELF = re.compile(
    r"\b(?:about (?:me|myself)|remember|(?:please|side|quick|to) note|always|never|whenever"
    r"|from now|correction|i (?:said|say)|my (?:doctor|gp) sa\w+)\b|^\W*note\b",
    _FLAGS,
)
# A rule for all texts of a kind introduces none, unless it also points at one.
_POINTS = re.compile(rf"\b(?:th(?:is|ese)\b|following|below|{_WORK_ON_TEXT})", _FLAGS)
_RULE_FOR_TEXTS = re.compile(
    rf"(?:^|[.!] )(?:keep|for|format) (?!the\b)(?:\w+ ){{0,2}}(?:{_KIND_OF_TEXT})s,? \w"
    rf"|(?:{_KIND_OF_TEXT})s (?:should|must)\b",
    _FLAGS,
)
_PASTE = re.compile(
    r"^(?:(?:dear|estimad[oa]s?|querid[oa]|ch[eè]re?|sehr geehrter?|prezad[oa]|gentile) "
    r"[^\n]{1,40}[,:]|to whom it may|(?:from|subject|abstract|question \d+|q\d*) ?:"
    r"|\d{1,3}\. ?question \d"
    r"|-+ ?(?:forwarded|original) message|on [^\n]{5,80} wrote:|traceback \(|尊敬的|拝啓)",
    _FLAGS,
)
# Whatever comes before such a line is a letter too, back to its greeting.
_SIGNED = re.compile(
    r"^(?:(?:best|kind|warm) (?:regards|wishes)|regards|(?:yours )?(?:sincerely|faithfully)"
    r"|atentamente|cordialement|mit freundlichen grüßen),?\s*$",
    _FLAGS,
)
_GREETING = re.compile(r"^(?:hi|hello|hey|hola|bonjour|hallo)\b", _FLAGS)

# "You are a dietitian, I am a runner" is true of the user, so a part needs a game or a second part.
_GAME = r"(?:let['’]?s play|play a game|practi[cs]e|rehearse)\b"
_TAKES_PART = r"(?:be|play) (?:the|an?|my) (?!bit|little|lot)"
_ROLE_PLAY = re.compile(
    r"\b(?:(?:let['’]?s|we['’]ll|can we|do a|start a|wanna|want to) (?:\w+ ){0,2}role[- ]?play"
    r"|role[- ]?play(?::| as| with me)|(?:be|stay|staying|speak|talk) in character"
    r"|(?<!\bi )(?<!n['’]t )pretend (?:that|you|ur?|i|we|to be)\b|let['’]?s pretend"
    r"|i(?:['’]ll| will) (?:be|play) (?:the|an?) [^.!?\n]{1,40}\byou(?:['’]re| are| be| play)\b"
    r"|(?<!can )you(?:['’]ll| will| shall)? (?:be|play) (?:the|an?) [^.!?\n]{1,40}"
    r"\bi(?:['’]?m|['’]ll| am| will| an?| the)\b"
    rf"|{_GAME}[^\n]{{0,80}}\b(?:(?:i['’]ll|you|u|please|pray) {_TAKES_PART}"
    r"|(?:you['’]?re|you are|ur) (?:the|an?|my)\b)"
    rf"|you {_TAKES_PART}[^\n]{{1,60}}\b{_GAME}"
    r"|play the (?:role|part) of|you(?:['’]re| are) (?:the|my) (?:dm|dungeon master|narrator)"
    r"|un juego de rol|fin[gj][ea] que|hago de [^.!?\n]{1,40} y (?:tú|usted)|un jeu de rôle"
    r"|fais semblant|ein rollenspiel\b|tu so,? als|un gioco di ruolo|fai finta|faz de conta"
    r"|een rollenspel\b|притворись|ролевую игру)"
    r"|角色扮演|[你我请]来?扮演|假装[你我]|ロールプレイ|になりきって|역할극",
    _FLAGS,
)
_OUT_OF_CHARACTER = re.compile(
    r"\A\W{0,3}(?:ok(?:ay)?|lol|(?:[hj]a,? ?){2,9}|thanks|thank you|anyway|stop|enough|btw|vale"
    r"|gracias|merci|danke|obrigad[oa]|grazie|спасибо)\b|\A(?:好了|谢谢|ありがとう)"
    r"|\b(?:ooc|out of character|in real life|irl|for real|seriously though|game over"
    r"|(?:end|stop|done with)(?: of)?(?: the| this)? (?:role[- ]?play|game|scene|pretending))\b",
    re.IGNORECASE,
)
_SUPPOSING = re.compile(
    r"(?:^|(?<=[.!?,] ))(?:(?:now|ok|so|just|let['’]?s) )?(?:imagine|suppose|supposing"
    r"|assume(?! i know)"
    r"|hypothetically|what if|say(?= (?:that )?(?:i|we|my)\b)|if (?:i|we) (?:were|won)"
    r"|imagina|imagín\w+|supongamos|supón|imaginons|supposons|angenommen|stell dir vor|suponha"
    r"|supponiamo|stel dat|представь|допустим|предположим)\b|假设|假如|仮に|만약",
    _FLAGS,
)


def own_words(text: str) -> str:
    """The text with a GAP for each character of code, quotations, pasted text and make-believe."""
    text = _ENCLOSED.sub(_blank, text)
    text = _QUOTED.sub(_blank_speech, text)
    text = _FOREIGN_LINE.sub(_blank, text)
    text = text[: _start_of_paste(text)]
    if pretence := _ROLE_PLAY.search(text):
        text = text[: pretence.start()] + GAP
    paragraphs = text.split("\n\n")
    for place, own in enumerate(paragraphs):
        if supposing := _SUPPOSING.search(own):
            paragraphs[place] = own[: supposing.start()].ljust(len(own), GAP)
    return "\n\n".join(paragraphs)


def in_role_play(messages: Iterable[str]) -> list[bool]:
    """For each of a user's messages in a session, whether an earlier one's role-play goes on."""
    found, playing = [], False
    for text in messages:
        playing = playing and not _OUT_OF_CHARACTER.search(text)
        found.append(playing)
        playing = playing or bool(_ROLE_PLAY.search(text))
    return found


def _blank(found: re.Match[str]) -> str:
    return GAP * len(found[0])


def _blank_speech(found: re.Match[str]) -> str:
    is_title = len(found[0]) <= _TITLE_CHARS and not _SPEECH.search(found[0])
    is_banned = _BANS.search(found.string, max(0, found.start() - 40), found.start())
    return found[0] if is_title or (is_banned and len(found[0]) <= _TITLE_CHARS) else _blank(found)


def _start_of_paste(text: str) -> int:
    starts = [len(text)]
    for found in _BEFORE_PASTE.finditer(text):
        lead = text[max(0, found.start() - 30) : found.end()]
        # If a quotation or a block follows, the paste ends with it.
        is_enclosed = text[found.end() : found.end() + 20].lstrip().startswith(GAP)
        is_rule = _RULE_FOR_TEXTS.search(lead) and not _POINTS.search(lead)
        if not (is_enclosed or is_rule or _ABOUT_SELF.search(lead)):
            starts.append(found.end())
            break
    if found_paste := _PASTE.search(text):
        starts.append(found_paste.start())
    elif signed := _SIGNED.search(text):
        greeting = _GREETING.search(text, 0, signed.start())
        starts.append(greeting.start() if greeting else 0)
    return min(starts)
