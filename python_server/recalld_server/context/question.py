"""Reads a turn's message: what to search for, and how much it may recall."""

import re
from collections.abc import Awaitable, Callable, Sequence, Set
from dataclasses import dataclass, replace
from enum import Enum, auto

from recalld.v1.common_pb2 import Entry
from recalld_server.context.examples import Reading
from recalld_server.context.pasted import own_words
from recalld_server.messages.speakers import role_of, text_of
from recalld_server.search.relevance import ABOUT_THE_USER
from recalld_server.text import cues, traits
from recalld_server.text.analysis import languages_of, query_words

# In terms, which leave out stop words. A longer message has a subject of its own.
_SHORT_TERMS, _MOST_VAGUE_TERMS = 3, 12
# A longer text is neither, and is not split into terms.
_SHORT_CHARS = 200
# Beside so much prose, a question at either end is searched for by itself too.
_LONG_CHARS = 1000
# How many of the user's messages a short one looks back over.
_LOOKS_BACK = 4
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？\n])")

Read = Callable[[str], Awaitable[Reading]]


class Kind(Enum):
    REMARK = auto()
    REQUEST = auto()
    ABOUT_THE_PAST = auto()


@dataclass(frozen=True, slots=True)
class Question:
    kind: Kind
    # Each is searched for, and their hits take turns.
    texts: tuple[str, ...]
    reading: Reading = Reading.OWN_SUBJECT
    # What it is read with: earlier messages, or what was pasted. Their few best hits count too.
    background: tuple[str, ...] = ()
    # The ids of those messages.
    background_ids: tuple[int, ...] = ()

    @property
    def text(self) -> str:
        return self.texts[0]

    @property
    def words(self) -> str:
        return " ".join(self.texts + self.background)

    @property
    def is_short(self) -> bool:
        return bool(self.text) and _has_at_most(self.text, _SHORT_TERMS)


def as_given(text: str) -> Question:
    return Question(_kind(text[-_LONG_CHARS:]), (text,))


async def read_question(message: str, read: Read) -> Question:
    text = own_words(message)
    reading = await _reading(text, read)
    question = replace(as_given(text), reading=reading)
    if reading == Reading.LAST_SESSION:
        return replace(question, kind=Kind.ABOUT_THE_PAST)
    if text != message.strip() and (reading == Reading.VAGUE or text.endswith((":", "："))):
        # "Why does this fail?" is about what was pasted.
        return replace(question, background=(message,))
    if len(text) > _LONG_CHARS:
        ends = (text.rpartition("\n")[2], text.partition("\n")[0])
        asked = [end for end in ends if len(end) <= _SHORT_CHARS and traits.asks(end)]
        return replace(as_given(asked[0]), texts=(asked[0], text)) if asked else question
    return question


async def with_earlier(question: Question, earlier: Sequence[Entry], read: Read) -> Question:
    """Adds the user's last subject, and the end of the answer before the question."""
    spoken = [entry for entry in reversed(earlier) if not entry.depth and text_of(entry).strip()]
    found: dict[int, str] = {}
    for entry in [entry for entry in spoken if role_of(entry) == "user"][:_LOOKS_BACK]:
        if await _reading(text := own_words(text_of(entry)), read) == Reading.OWN_SUBJECT:
            found[entry.id] = text
            # A word or two are an answer, such as "Windows", and the subject lies further back.
            if len(found) > 1 or not _has_at_most(text, _SHORT_TERMS - 1):
                break
    if spoken and role_of(spoken[0]) == "assistant":
        end = text_of(spoken[0]).strip()[-_SHORT_CHARS:]
        says_more = traits.asks(end) or not _has_at_most(end, _SHORT_TERMS)
        if says_more and await _reading(end, read) == Reading.OWN_SUBJECT:
            found[spoken[0].id] = end
    background = question.background + tuple(found.values())
    return replace(question, background=background, background_ids=tuple(found))


def among_speakers(question: Question, speakers: Set[int]) -> Question:
    """Only what was said can answer "What does Ada teach?", if Ada is one of the speakers."""
    is_plain = question.kind == Kind.REQUEST and not cues.is_request(question.text)
    names_one = is_plain and not speakers.isdisjoint(cues.possible_speakers(question.text))
    return replace(question, kind=Kind.ABOUT_THE_PAST) if names_one else question


async def _reading(text: str, read: Read) -> Reading:
    return await read(text) if _has_at_most(text, _MOST_VAGUE_TERMS) else Reading.OWN_SUBJECT


def _has_at_most(text: str, terms: int) -> bool:
    return len(text) <= _SHORT_CHARS and len(query_words(text)[0]) <= terms


def _kind(text: str) -> Kind:
    """A question that is tacked on to a longer remark, as in "Did you?", asks for little."""
    sentences = [sentence for sentence in _SENTENCE_END.split(text) if sentence.strip()]
    asked = " ".join(filter(traits.asks, sentences))
    if not asked:
        if len(sentences) == 1 and (cues.asks_to_recall(text) or ABOUT_THE_USER.search(text)):
            return Kind.ABOUT_THE_PAST
        return Kind.REQUEST if sentences and cues.is_request(sentences[0]) else Kind.REMARK
    if 2 * len(asked) < len(text):
        return Kind.REQUEST if cues.is_request(asked) or cues.asks_to_recall(asked) else Kind.REMARK
    # The cues know few languages, so in another any question may be about the past.
    is_foreign = bool(languages_of(asked)) or 2 * len(asked.encode()) > 3 * len(asked)
    looks_back = cues.looks_back(asked) or (is_foreign and not cues.is_request(asked))
    # "Wow! Where did you find it?" is about what was just said.
    is_own = traits.asks(sentences[0]) or cues.FIRST_PERSON_WORD.search(asked.lower())
    is_past = (looks_back and is_own) or ABOUT_THE_USER.search(asked)
    return Kind.ABOUT_THE_PAST if is_past else Kind.REQUEST
