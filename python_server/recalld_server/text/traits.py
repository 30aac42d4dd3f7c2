"""What kind of thing a message says, in English, Chinese, Japanese and Korean.

A message's traits are stored with it. They only help to rank, so older rows may lack a newer one.
"""

import re

ASKS = 1
TELLS_WHEN = 2
BY_USER = 8
BY_ASSISTANT = 16
BY_TOOL = 32
TELLS_EVENT = 64
SPECIFIC = 128
# Older rows may have the bits 4 and 256, which must get no new meaning.

_ROLES = {"user": BY_USER, "assistant": BY_ASSISTANT, "tool": BY_TOOL}
# A long message is judged by its start, and a question by its end.
_READ_CHARS = 2000
_QUESTION_CHARS = 200

_TIME_WORD = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|last|next|recently|week(?:end)?s?|months?|years?"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day|(?:19|20)\d\d)\b"
    r"|[昨今明前去][天日年晚夜]|[上下先来毎][个個]?[周週月]|[周週]末|星期|曜日|最近|\d[年月日년월일]"
    r"|어제|오늘|내일|지난|다음 ?[주달]|작년|주말|요일|최근"
)
_EVENT = re.compile(
    r"\b(?:i|we)(?:['’]ve)? (?:\w+ )?(?:\w+ed|went|got|had|took|made|saw|met|bought|was|been)\b"
)
# A capital within a sentence, a number, or a quoted title.
_SPECIFIC = re.compile(r'[a-z] [A-Z][a-z]|\d|["“]\w')
_OPENS_QUESTION = re.compile(
    r"(?:(?:wh\w+|how)(?: \w+){0,2}? (?:is|are|do|does|should|can)"
    r"|(?:can|should|do|am) i|(?:is|are|does) (?:it|a|an|there|that|this))\b",
    re.IGNORECASE,
)


def asks_unmarked(text: str) -> bool:
    """Many people type no question mark."""
    return not text.endswith((".", "!")) and bool(_OPENS_QUESTION.match(text))


def asks(content: str) -> bool:
    end = content[-_QUESTION_CHARS:]
    return "?" in end or "？" in end or (len(content) <= _QUESTION_CHARS and asks_unmarked(end))


def message_traits(role: str, content: str) -> int:
    start = content[:_READ_CHARS].lower()
    return (
        _ROLES.get(role, 0)
        | ASKS * asks(content)
        | TELLS_WHEN * bool(_TIME_WORD.search(start))
        | TELLS_EVENT * bool(_EVENT.search(start))
        | SPECIFIC * bool(_SPECIFIC.search(content, 0, _READ_CHARS))
    )
