"""What kind of thing a message or a query says, in English, Chinese, Japanese and Korean.

A message's traits are stored with it. They only help to rank, so older rows may lack a newer one.
"""

import re

ASKS = 1
TELLS_WHEN = 2
FIRST_PERSON = 4
BY_USER = 8
BY_ASSISTANT = 16

_ROLES = {"user": BY_USER, "assistant": BY_ASSISTANT}
# A long message is judged by its start, and a question by its end.
_READ_CHARS = 2000
_QUESTION_CHARS = 200

_TIME_WORD = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|last|next|recently|week(?:end)?s?|months?|years?"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day|(?:19|20)\d\d)\b"
    r"|[昨今明前去][天日年晚夜]|[上下先来毎][个個]?[周週月]|[周週]末|星期|曜日|最近|\d[年月日년월일]"
    r"|어제|오늘|내일|지난|다음 ?[주달]|작년|주말|요일|최근"
)
_FIRST_PERSON = re.compile(r"\b(?:i|me|my|we|our|나는|내가|내|저는|제가|우리)\b|[我私僕俺]")
_ASKS_WHEN = re.compile(
    r"^\W*when\b|\bwhen (?:did|was|is|will|do)\b|\bhow long\b"
    r"|\b(?:what|which) (?:year|month|day|date)\b"
    r"|什么时候|什麼時候|何时|哪天|哪一?年|多久|いつ|何[年月日]|언제|며칠"
)
_ABOUT_ASSISTANT = re.compile(
    r"\b(?:did|have) you\b|\byour\b|\byou (?:\w+ )?(?:said|told|gave|wrote|made|\w{3,}ed)\b"
    r"|你(?:之前|以前|上次|刚才)?(?:说|推荐|建议|提到|告诉)|あなたが|教えてくれた|네가|당신이"
)


def asks(content: str) -> bool:
    end = content[-_QUESTION_CHARS:]
    return "?" in end or "？" in end


def message_traits(role: str, content: str) -> int:
    start = content[:_READ_CHARS].lower()
    return (
        _ROLES.get(role, 0)
        | ASKS * asks(content)
        | TELLS_WHEN * bool(_TIME_WORD.search(start))
        | FIRST_PERSON * bool(_FIRST_PERSON.search(start))
    )


def asks_when(query: str) -> bool:
    return bool(_ASKS_WHEN.search(query.lower()))


def role_asked_about(query: str) -> int:
    """BY_ASSISTANT for "what did you suggest", BY_USER for "where do I live", or else 0."""
    if _ABOUT_ASSISTANT.search(query := query.lower()):
        return BY_ASSISTANT
    return BY_USER if _FIRST_PERSON.search(query) else 0
