"""Words that mark a refusal, an offer, a decision or a plain statement.

Only English is known well enough to tell that a sentence is none of the first three.
"""

import re

from recalld_server.summaries.summarizers.salience import SMALL_TALK
from recalld_server.summaries.summarizers.sentences import split_sentences
from recalld_server.text.english import STOP_WORDS
from recalld_server.text.memos import by_hash

# By `size`: a message such as "Yes, please.", a short answer, and a brief one.
BARE, SHORT, BRIEF = 20, 64, 160
# A search keeps the GIL, so a longer sentence is not read, and counts as unknown.
_LONGEST = 2000


def _any_of(spaced: str, unspaced: str) -> str:
    """Phrases are separated by commas. Those of scripts without spaces need no word boundary."""
    words, runs = ("|".join(map(str.strip, text.split(","))) for text in (spaced, unspaced))
    return rf"(?:(?<!\w)(?:{words})(?![\w'’-])|(?![ -~])(?:{runs}))".replace("n't", "n['’]?t")


# These count at the start of a reply.
_REFUSAL = _any_of(
    r"""no(?=\s*(?:[^\w\s]|$|thank|wait|don|not|i\b|need)), nope, nah, wait(?=[^\w\s]|$),
    not (?:yet|now|that|this|really|quite|today), never ?mind, hold (?:on|off), stop, cancel,
    (?:please )?(?:don't|do not)(?! (?:worry|hesitate|forget|give up|let|be\b)), wrong, neither,
    that['’]?s (?:wrong|not|incorrect), that is (?:wrong|not|incorrect), scratch that, undo,
    actually, (?:sorry|oops)\W+(?:no|i meant), i meant, correction, on second thoughts?,
    i['’]?d rather, non, nein, não, nee, nej, nei, нет, стоп, подожди(?:те)?, не надо, отмен\w+,
    ні, όχι, لا, كلا, לא, नहीं""",
    """不(?!\\w), 不要, 不用, 不行, 不对, 不對, 不是, 不了, 别, 別, 先别,
    等等, 等一下, 算了, 取消,
    いいえ, いや, やめ, 待って, ちょっと待, 違い, 違う, だめ, ダメ,
    やっぱり, 아니, 아뇨, 잠깐, 안 ?돼,
    취소, 하지 ?마, ไม่""",
)
_OFFER = _any_of(
    """i can(?! (?:see|imagine|tell|help)), i could, i['’]ll, i will, i['’]m (?:going|about) to,
    we (?:can|could), shall (?:i|we), should (?:i|we), want me to, like me to, i suggest,
    i recommend, i propose, please confirm, могу, puedo, je peux, ich kann""",
    "我可以, 我会, 我将, 要不要, できます, ましょうか, 드릴",
)
_DECISION = _any_of(
    r"""(?:i|we)(?:['’]ve| have)? (?:decided|chose|chosen|agreed|settled on|picked|opted),
    (?:let['’]?s|(?:i|we)['’]ll|(?:i|we) will) (?:go with|use|take|stick|switch|drop|skip),
    ^(?:go|stick) with, (?:i['’]m|we['’]re) (?:going|sticking) with,
    changed? my mind, i meant, correction, from now on,
    no longer, instead(?! of), scratch that, i was wrong, my mistake, ^actually,
    (?:changed|postponed|rescheduled) (?:it )?to, ^(?:always|only) use,
    ^(?:please )?(?:don't|do not|never)(?! (?:worry|hesitate|forget|give up|be|stop|let|been)\b),
    (?:i|we) (?:don't|do not) want, i (?:can't|cannot|won't) (?:do|help with|approve|share|refund),
    решил[аи]?, передумала?, вместо, decidido, décidé, entschieden""",
    """决定, 決定, 改成, 改为, 改到, 更正, 说错, 不要, 不再, ことにし,
    に変更, 決め, 訂正, 결정, 대신, 변경""",
)

_REFUSES = re.compile(rf"\W{{0,3}}(?:(?:oh(?!\W+no\b)|hmm|um|well)\W+)?{_REFUSAL}", re.IGNORECASE)
FILLER = re.compile(
    r"let me\b|(?:great|good) question|i hope|feel free|good luck|enjoy\b|(?:certainly|sure)[,!]",
    re.IGNORECASE,
)
_OFFERS = re.compile(_OFFER, re.IGNORECASE)
# "^" is the start of any sentence of a message.
_DECIDES = re.compile(_DECISION.replace("^", "(?:^|(?<=[.!?] ))"), re.IGNORECASE)
_QUESTION = re.compile(r"(?:[?？؟፧\u037e]|[吗嗎か])\W{0,3}$")
# A subject or a finite verb comes early, which it doesn't in an order, and nothing is asked for.
STATEMENT = re.compile(
    r"""(?!.*\b(?:please|you (?:can|may|should|to)|(?:i|we)(?:['’]d| would)? (?:want|need|like))\b)
    (?:(?:[^,]{1,40}[,-] )?(?:(?:and|so|but|also|just|last \w+|\w+ly|yesterday) )?
    (?:i|we|he|she|they|it|th(?:e|is|at|ere|ese)|my|our|his|her|an?|\w+(?:ed|ing)|got|went|been)\b
    |(?:\S+ ){1,3}(?:is|are|was|were|has|had)\b)""".replace("\n    ", ""),
    re.IGNORECASE,
)
_CONDITION = re.compile(
    r"""\b(?:unless|only (?:if|after|when|once)|as long as|provided that|except|not (?:yet|until)
    |(?:leave|keep) (?:it|them|that)\b(?! up| going)|still (?:use|using|need)|hang on|take that back
    |forget (?:it|that)|go ahead)\b|^(?:but|however|although|though)\b""".replace("\n    ", ""),
    re.IGNORECASE,
)
_OPEN_QUESTION = re.compile(
    r"(?:what|how|why|who|where|when|anything else)\b(?! about| if)", re.IGNORECASE
)
_PLEASANTRY = re.compile(r"(?:hi|hello|hey|bye|thanks|thank you)\W*", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]+")
# Without the words that other languages share.
_ENGLISH = (STOP_WORDS | SMALL_TALK) - {"a", "am", "an", "as", "do", "in", "me", "no", "so", "was"}


def size(text: str) -> int:
    """In characters, where one of a script without spaces counts as three."""
    if text.isascii():
        return len(text)
    return len(text) + 2 * sum(char >= "\u2e80" for char in text[:BRIEF])


def asks(text: str) -> bool:
    return bool(_QUESTION.search(text[-8:]))


@by_hash
def decides(text: str) -> bool:
    return bool(_DECIDES.search(text))


@by_hash
def may_offer(text: str) -> bool:
    return not is_english(text) or bool(_OFFERS.search(text))


@by_hash
def is_english(sentence: str) -> bool:
    words = _WORD.findall(sentence.lower() if len(sentence) <= _LONGEST else "")
    return "".join(words).isascii() and not _ENGLISH.isdisjoint(words)


@by_hash
def refuses(message: str) -> bool:
    return any(map(_REFUSES.match, split_sentences(message)))


@by_hash
def takes_back(message: str) -> bool:
    """Whether it may refuse or restrict what was said before it."""
    if size(message) <= BARE and not is_english(message):
        return True
    return any(
        _REFUSES.match(text) or decides(text) or _CONDITION.search(text)
        for text in (sentence[:_LONGEST] for sentence in split_sentences(message))
    )


@by_hash
def leans(message: str) -> bool:
    """Whether it may be more than plain statements, and so depend on what it answers."""
    if size(message) <= BARE:
        is_plain = STATEMENT.match(message) or _PLEASANTRY.fullmatch(message) or is_open(message)
        return not is_plain or takes_back(message)
    return takes_back(message) or not all(
        is_english(text) or (len(text) <= BARE and text.isascii())
        for text in split_sentences(message)
    )


def is_open(sentence: str) -> bool:
    """Whether it is a question that no "yes" answers."""
    return asks(sentence) and bool(_OPEN_QUESTION.match(sentence))


def asks_consent(sentence: str) -> bool:
    return bool(_OFFERS.search(sentence[:_LONGEST])) or (asks(sentence) and not is_open(sentence))
