"""Reads messages, or earlier summaries, as the sentences that a summary may quote."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from recalld.v1.common_pb2 import Entry
from recalld_server.providers.summarizers.base import day_of, excerpts, speaker_of
from recalld_server.providers.summarizers.prose import (
    Sentence,
    outcome_sentences,
    split_calls,
    spoken_sentences,
)
from recalld_server.speech.speakers import role_of

_READ_CHARS = 400_000
_MAX_NAMED_CALLS = 4
DAY_LINE = re.compile(r"\[(\d{4}-\d\d-\d\d)(?: to \d{4}-\d\d-\d\d)?\]")
SPEAKER = re.compile(r"([^:]{1,48}): ")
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


def read_quotes(entries: Sequence[Entry], *, are_summaries: bool) -> list[Quote]:
    quotes: list[Quote] = []
    for entry, content in excerpts(entries, _READ_CHARS):
        blank = Quote(day_of(entry.timestamp), speaker_of(entry), "", role_of(entry), len(quotes))
        read = _of_summary if entry.depth or are_summaries else _of_message
        quotes += read(blank, content)
    return quotes


def _of_message(blank: Quote, content: str) -> Iterator[Quote]:
    names: list[str] = []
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
        speaker = blank.speaker
        if named := SPEAKER.match(line):
            speaker, line = named[1], line[named.end() :]
        said = Quote(day, speaker, line, speaker.partition(" (")[0], number)
        if _CALL_NOTE.fullmatch(line):
            quotes = [said._replace(is_call=True)]
        else:
            quotes = [_quote(said, found) for found in spoken_sentences(line, with_errors=True)]
        number += len(quotes)
        yield from quotes


def _quote(blank: Quote, sentence: Sentence) -> Quote:
    return blank._replace(text=sentence.text, is_error=sentence.is_error, in_list=sentence.in_list)
