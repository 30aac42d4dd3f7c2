"""Splits text into sentences, each a verbatim piece of one line."""

import re
from collections.abc import Iterator

_LONGEST = 320
_CLOSERS = "\"'”’)\\]」』）"
_ABBREVIATIONS = "Mr Mrs Ms Dr Prof St Mt Jr Sr Inc vs approx e\\.g i\\.e a\\.m p\\.m [A-HJ-Z]"
# A full stop ends no sentence after an abbreviation, an initial or a list item's number.
_FULL_STOP = r"\.(?<!^\d\.)(?<!^\d\d\.)" + "".join(
    rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS.split()
)
_END = re.compile(
    rf"(?:[!?…।؟]|{_FULL_STOP})[{_CLOSERS}]{{0,3}}(?=\s|$)|[。！？]++[{_CLOSERS}]{{0,3}}"
)
_PAUSES = ("; ", "；", ", ", "，", "、", ",", " ")


def split_sentences(line: str) -> Iterator[str]:
    start = 0
    for end in (*(found.end() for found in _END.finditer(line)), len(line)):
        while start < end:
            stop = end if end - start <= _LONGEST else _cut_position(line, start)
            if sentence := line[start:stop].strip():
                yield sentence
            start = stop


def is_closed(sentence: str) -> bool:
    """Whether `split_sentences` would part it from a sentence that came after it."""
    return any(end.end() == len(sentence) for end in _END.finditer(sentence, len(sentence) - 4))


def _cut_position(line: str, start: int) -> int:
    """Where to cut a run without sentence ends, such as JSON."""
    for pause in _PAUSES:
        if (at := line.rfind(pause, start + _LONGEST // 3, start + _LONGEST)) >= 0:
            return at + len(pause)
    return start + _LONGEST
