"""JSON and JSON Lines alike, as a stream of items, so that a file need not fit in memory."""

import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Any

from recalld_server.cli.readers.problems import FileError, Place, at
from recalld_server.cli.readers.text import TextFile

# With what comes along when files are joined, or copied from Markdown.
_SPACE = re.compile(r"(?:[\s\ufeff\x1a]+|```[a-z]*\n|```$)*")
_SEPARATORS = re.compile(r"[\s,:]*")
# A fault this close to the end of what has been read may be a token that goes on.
_LONGEST_TOKEN = 16
_HINTS = {
    "'": ": this looks like printed Python, so write it with json.dump",
    "/": ": JSON has no comments",
    "#": ": JSON has no comments",
    "": ": the file is cut short",
}


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {key[:60]!r} twice")
    return found


def _constant(name: str) -> None:
    """pandas writes NaN for a missing value."""
    if name != "NaN":
        raise ValueError(f"{name} is not JSON")


DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_constant=_constant)


def to_text(value: Any, *, sort_keys: bool = False) -> str:
    """Compact JSON that UTF-8 can hold: half of a surrogate pair stays an escape."""
    text = json.dumps(
        value, ensure_ascii=False, separators=(",", ":"), sort_keys=sort_keys, allow_nan=False
    )
    return text.encode(errors="backslashreplace").decode()


def fingerprint(value: Any) -> bytes:
    """Equal whatever the order of keys, and whether or not accents are characters of their own."""
    text = unicodedata.normalize("NFC", to_text(value, sort_keys=True))
    return hashlib.sha256(text.encode()).digest()


@dataclass(frozen=True, slots=True)
class Item:
    value: Any
    place: Place
    text: str
    # Which of the file's outermost arrays holds it, from 1. 0: none does.
    array: int = 0

    def children(self) -> Iterator["Item"]:
        """The values of an array or object, each with its own place."""
        keyed, end, line, counted = isinstance(self.value, dict), 1, self.place.line, 0
        for number, value in enumerate(self.value.values() if keyed else self.value, 1):
            if "\n" not in self.text:
                yield Item(value, self.place if keyed else self.place.inside(f"item {number}"), "")
                continue
            for _ in range(1 + keyed):
                start = _end_of(_SEPARATORS, self.text, end)
                end = DECODER.raw_decode(self.text, start)[1]
            line, counted = line + self.text.count("\n", counted, start), start
            yield Item(value, Place(self.place.file, line), self.text[start:end])

    def child(self, key: str) -> "Item":
        return dict(zip(self.value, self.children(), strict=True))[key]


def read_items(file: TextFile) -> Generator[Item, None, None]:
    """Each outermost value. For an array, each of its values instead."""
    scanner, arrays = _Scanner(file), 0
    while first := scanner.peek():
        if first != "[":
            yield scanner.item()
            continue
        scanner.take("[")
        arrays, number, opened_on = arrays + 1, 0, scanner.line
        while scanner.peek() != "]":
            if number:
                scanner.take(",")
            number += 1
            yield scanner.item(arrays, number if scanner.line == opened_on else 0)
        scanner.take("]")


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


class _Scanner:
    def __init__(self, file: TextFile) -> None:
        self.line = 1
        self._file = file
        self._chunks = file.chunks()
        self._text = ""
        self._at = 0

    def peek(self) -> str:
        """The next character that isn't space. Empty at the end."""
        while True:
            self._move(_end_of(_SPACE, self._text, self._at))
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def take(self, expected: str) -> None:
        if self.peek() != expected:
            raise self._fault(f"expecting '{expected}' or ']'", self._at)
        self._at += 1

    def item(self, array: int = 0, number: int = 0) -> Item:
        line = self.line
        self.peek()
        place = self._file.place(self.line)
        if number and self.line == line:
            place = place.inside(f"item {number}")
        with at(place):
            value, end = self._decode()
        item = Item(value, place, self._text[self._at : end], array)
        self._move(end)
        return item

    def _decode(self) -> tuple[Any, int]:
        while True:
            try:
                return DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                open_string = error.msg.startswith("Unterminated")
                unfinished = open_string or len(self._text) - error.pos < _LONGEST_TOKEN
                if not (unfinished and self._read_more()):
                    cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
                    raise self._fault(cause.removesuffix(" starting"), error.pos) from None

    def _read_more(self) -> bool:
        """Doubles what is held, so that a long value is parsed only a few times."""
        parts, wanted = [self._text[self._at :]], len(self._text) - self._at
        for chunk in self._chunks:
            parts.append(chunk)
            if (wanted := wanted - len(chunk)) < 0:
                break
        if len(parts) > 1:
            self._text, self._at = "".join(parts), 0
        return len(parts) > 1

    def _move(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to

    def _fault(self, cause: str, position: int) -> FileError:
        line = self.line + self._text.count("\n", self._at, position)
        found = self._text[position : position + 20].split("\n")[0]
        hint = _HINTS.get(self._text[position : position + 1], "")
        begun = f", in the value that starts on line {self.line}" if line > self.line else ""
        near = f" at {found!r}" if found else ""
        return FileError(self._file.place(line), f"not JSON ({cause}{near}{begun}){hint}")
