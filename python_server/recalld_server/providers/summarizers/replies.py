"""Finds the replies that mean nothing without what they answer, such as "Yes" or "No, don't"."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from recalld_server.providers.summarizers import cues
from recalld_server.providers.summarizers.quotes import Quote
from recalld_server.providers.summarizers.salience import weigh
from recalld_server.providers.tokens import estimate_tokens

# In estimated tokens: a message that is a short answer, and a sentence such as "Yes, please."
_SHORT_ANSWER = 16
_BARE = 6
# How many of a message's last sentences can hold what the reply answers.
_LOOK_BACK = 4
# A question with less weight than this, such as "Shall I go ahead?", needs the sentence before it.
_LEAST_SUBJECT = 3.0


class Pair(NamedTuple):
    """Indexes of quotes. One side is empty where it lies outside the entries."""

    asked: tuple[int, ...]
    answer: tuple[int, ...]
    refuses: bool = False


def find_pairs(quotes: Sequence[Quote]) -> Iterator[Pair]:
    spoken = [
        index
        for index, quote in enumerate(quotes)
        if not (quote.is_call or quote.is_error or quote.role in ("tool", "system", "developer"))
    ]
    messages = [list(group) for _, group in groupby(spoken, lambda index: quotes[index].message)]
    # The sentences of the other speaker's last run of messages, and of this speaker's so far.
    theirs: list[int] = []
    own: list[int] = []
    for message in messages:
        if own and quotes[own[0]].speaker != quotes[message[0]].speaker:
            theirs, own = own, []
        if pair := _pair(quotes, theirs[-_LOOK_BACK:], message, is_first=not own):
            yield pair
        own += message
    # Its answer will open the next summary.
    if own and quotes[own[0]].role == "assistant" and (asked := _asked(quotes, own[-2:])):
        yield Pair(asked, ())


def _pair(
    quotes: Sequence[Quote], before: list[int], message: list[int], *, is_first: bool
) -> Pair | None:
    first = quotes[message[0]]
    sizes = [estimate_tokens(quotes[index].text) for index in message[:_SHORT_ANSWER]]
    is_short = sum(sizes) <= _SHORT_ANSWER and len(sizes) == len(message)
    opening = tuple(message if is_short else message[: 1 + (sizes[0] <= _BARE)])
    to_model = bool(before) and quotes[before[0]].role == "assistant"
    if cues.REFUSAL.match(first.text):
        return Pair(_asked(quotes, before) or tuple(before[-1:]), opening, refuses=True)
    if not is_first or cues.QUESTION.search(first.text):
        return None
    if cues.CONSENT.match(first.text):
        # Models and friends open a long message with "Sure!" whatever they were asked.
        if not (is_short or (to_model and sizes[0] <= _SHORT_ANSWER * 2)):
            return None
        opening = opening if is_short else opening[:1]
    elif not is_short or cues.PLEASANTRY.match(first.text):
        return None
    elif not any(cues.QUESTION.search(quotes[index].text) for index in before[-2:]):
        return Pair((), opening) if not before and first.role == "user" else None
    asked = _asked(quotes, before)
    return Pair(asked, opening) if asked or not before else None


def _asked(quotes: Sequence[Quote], sentences: list[int]) -> tuple[int, ...]:
    """The last question, and the last offer after it. A reply may answer either."""
    places = range(len(sentences))
    texts = [quotes[index].text for index in sentences]
    asked = [place for place in places if cues.QUESTION.search(texts[place])][-1:]
    later = places[asked[0] + 1 :] if asked else places
    asked += [place for place in later if cues.OFFER.search(texts[place])][-1:]
    if asked and asked[0] and sum(weigh(texts[asked[0]], ())[0].values()) < _LEAST_SUBJECT:
        asked.insert(0, asked[0] - 1)
    return tuple(sentences[place] for place in asked)
