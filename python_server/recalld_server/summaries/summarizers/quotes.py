"""Reads messages, or earlier summaries, as the pieces that a summary may quote.

A person's message is one piece, unless it is plain English that takes nothing back.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, tzinfo
from operator import call
from typing import NamedTuple

from recalld.v1.common_pb2 import Entry
from recalld_server.messages.speakers import role_of
from recalld_server.summaries.summarizers import cues
from recalld_server.summaries.summarizers.base import (
    BUILT_IN,
    DAY_LINE,
    GAP,
    LEFT_OUT,
    days_of,
    excerpts,
    speaker_of,
)
from recalld_server.summaries.summarizers.prose import (
    Sentence,
    on_one_line,
    outcome_sentences,
    split_calls,
    spoken_sentences,
)
from recalld_server.summaries.summarizers.sentences import split_sentences
from recalld_server.summaries.summarizers.zones import summary_in_zone
from recalld_server.text.memos import Apply

_READ_CHARS = 400_000
_MAX_NAMED_CALLS = 4
_SILENT_ROLES = ("tool", "system", "developer", "summary")
_SPEAKER = re.compile(r"([^:]{1,52}): ")
_CALL_NOTE = re.compile(r"\[called [^\]]+\]")


class Quote(NamedTuple):
    day: str
    speaker: str
    text: str
    # In a summary, only the speaker tells the role.
    role: str = ""
    # Quotes of one message, or of one line of a summary, have the same number.
    message: int = 0
    is_call: bool = False
    is_error: bool = False
    in_list: bool = False
    # A person's whole message, which may depend on what it answers.
    leans: bool = False
    # It opens a summary, and may continue the turn that the summary before ends with.
    may_go_on: bool = False
    # A model's summary that is to be kept as it is.
    is_kept: bool = False

    @property
    def is_person(self) -> bool:
        return self.role not in ("assistant", "", *_SILENT_ROLES)

    @property
    def side(self) -> str:
        """Who takes turns in the dialogue. Nothing for a quote outside it."""
        return "" if self.is_call or self.role in _SILENT_ROLES else self.role or self.speaker

    @property
    def offers(self) -> bool:
        """Whether a reply may accept or refuse it."""
        if cues.asks(self.text):
            return True
        return bool(self.role and cues.may_offer(self.text))


def read_quotes(
    entries: Sequence[Entry],
    *,
    are_summaries: bool = False,
    zone: tzinfo = UTC,
    keeps_whole: Callable[[str], bool] = lambda _: False,
    apply: Apply = call,
) -> list[Quote]:
    """`keeps_whole` is asked about the text of each summary that a model wrote."""
    quotes: list[Quote] = []
    last, was_summary = None, False
    for entry, content in excerpts(entries, _READ_CHARS):
        blank = Quote(days_of(entry, zone), speaker_of(entry), "", role_of(entry))
        prose = blank._replace(speaker="summary", role="summary")
        if not (is_summary := bool(entry.depth or are_summaries)):
            found = apply(_listed, _of_message, blank, content)
        elif entry.summary.summarizer in ("", BUILT_IN):
            found = apply(_listed, _of_summary, prose, summary_in_zone(entry, zone))
        elif keeps_whole(entry.content):
            found = [prose._replace(text=entry.content, is_kept=True)]
        else:
            found = apply(_listed, _of_prose, prose, entry.content)
        found = [Quote(*own[:4], own.message + len(quotes), *own[5:]) for own in found]
        if spoken := [at for at, quote in enumerate(found) if quote.side]:
            first, before, last = found[spoken[0]], last, found[spoken[-1]]
            if before and was_summary:
                found[spoken[0] : spoken[0] + 1] = _seam(before, first)
            was_summary = is_summary
        quotes += found
    return quotes


def _listed(read: Callable[[Quote, str], Iterator[Quote]], blank: Quote, text: str) -> list[Quote]:
    return list(read(blank, text))


def _seam(last: Quote, first: Quote) -> list[Quote]:
    """`first`, after a mark for what the summary that ends with `last` may have left out."""
    gap = Quote(first.day, "assistant", LEFT_OUT, "assistant", -1)
    is_reply = first.role == "user" and first.leans
    if last.role == "assistant" and last.offers:
        return [first] if is_reply else [gap._replace(speaker="user", role="user"), first]
    return [gap, first._replace(may_go_on=last.leans)] if is_reply else [first]


def _of_person(blank: Quote, text: str) -> list[Quote]:
    if cues.leans(text):
        return [blank._replace(text=text, leans=True)] if text else []
    return [blank._replace(text=sentence) for sentence in split_sentences(text)]


def _of_message(blank: Quote, content: str) -> Iterator[Quote]:
    names: list[str] = []
    if blank.is_person:
        yield from _of_person(blank, on_one_line(content))
        return
    if GAP in content:
        # The lines on both sides of a cut are not whole.
        head, _, tail = content.partition(GAP)
        content = head[: head.rfind("\n") + 1] + tail.partition("\n")[2]
    if blank.role == "tool":
        sentences = outcome_sentences(content)
    elif blank.role == "assistant":
        words, names = split_calls(content)
        sentences = spoken_sentences(words, with_errors=False)
    else:
        sentences = spoken_sentences(content, with_errors=True)
    yield from (_quote(blank, sentence) for sentence in sentences)
    if names:
        more = " and others" if len(names) > _MAX_NAMED_CALLS else ""
        note = f"[called {', '.join(names[:_MAX_NAMED_CALLS])}{more}]"
        yield blank._replace(text=note, is_call=True)


def _of_summary(blank: Quote, content: str) -> Iterator[Quote]:
    day, number = blank.day, blank.message
    for line in content.splitlines():
        if dated := DAY_LINE.fullmatch(line):
            day = dated[1]
            continue
        if not (named := _SPEAKER.match(line)) or named[1] == "summary":
            yield from _of_prose(blank._replace(day=day), line.removeprefix("summary: "))
            continue
        speaker, line = named[1], line[named.end() :]
        role = speaker.partition(" (")[0]
        said = Quote(day, speaker, line, role, number)
        if said.is_person:
            quotes = _of_person(said, line)
        elif line == LEFT_OUT:
            quotes = [said]
        elif _CALL_NOTE.fullmatch(line):
            quotes = [said._replace(is_call=True)]
        else:
            quotes = [_quote(said, found) for found in spoken_sentences(line, with_errors=True)]
        number += len(quotes)
        yield from quotes


def _of_prose(blank: Quote, content: str) -> Iterator[Quote]:
    for line in content.splitlines():
        yield from (blank._replace(text=sentence) for sentence in split_sentences(line))


def _quote(blank: Quote, sentence: Sentence) -> Quote:
    return blank._replace(text=sentence.text, is_error=sentence.is_error, in_list=sentence.in_list)
