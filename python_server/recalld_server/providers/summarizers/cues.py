"""Words that mark a refusal, a consent, an offer or a decision.

English is covered best. Other languages have their commonest words.
"""

import re


def _any_of(spaced: str, unspaced: str) -> str:
    """Phrases are separated by commas. Those of scripts without spaces need no word boundary."""
    words, runs = ("|".join(map(str.strip, text.split(","))) for text in (spaced, unspaced))
    return rf"(?:(?<!\w)(?:{words})(?![\w'’-])|{runs})".replace("n't", "n['’]?t")


# These two count at the start of a reply.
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
_CONSENT = _any_of(
    """yes, yeah, yep, yup, sure, ok, okay, alright, fine, agreed, correct, confirm(?:ed)?,
    approved?, go ahead, go for it, do it, please do, proceed, sounds good, that works, deal,
    sí, sim, oui, ja, vale, d['’]accord, да, хорошо, давай(?:те)?, так, ναι, نعم, כן, हाँ, हां""",
    """是的, 好的, 好啊, 好吧, 好(?!\\w), 可以, 对的?(?!\\w), 對, 行(?!\\w),
    同意, 确认, 没问题, はい, ええ, お願い, 了解, 네(?!\\w), 예(?!\\w),
    응(?!\\w), 좋아, ใช่, ตกลง""",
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
_PLEASANTRY = _any_of(
    """thanks?, thx, cheers, bye, goodbye, oh no, glad, hi, hello, hey,
    wow, great, cool, nice, awesome, lol,
    haha, see you, take care, you too, good (?:morning|night|luck), you['’]re welcome,
    no (?:problem|worries), спасибо, привет, gracias, merci, danke""",
    "谢谢, 你好, 您好, 再见, ありがと, こんにちは, 감사, 안녕",
)

REFUSAL = re.compile(rf"\W{{0,3}}(?:(?:oh(?!\W+no\b)|hmm|um|well)\W+)?{_REFUSAL}", re.IGNORECASE)
CONSENT = re.compile(rf"\W{{0,3}}{_CONSENT}", re.IGNORECASE)
PLEASANTRY = re.compile(rf"\W{{0,3}}{_PLEASANTRY}", re.IGNORECASE)
FILLER = re.compile(
    r"let me\b|(?:great|good) question|i hope|feel free|good luck|enjoy\b|(?:certainly|sure)[,!]",
    re.IGNORECASE,
)
OFFER = re.compile(_OFFER, re.IGNORECASE)
DECISION = re.compile(_DECISION, re.IGNORECASE)
QUESTION = re.compile(r"(?:[?？؟]|[吗嗎か][。]?)[\"'”’)」]{0,2}$")
