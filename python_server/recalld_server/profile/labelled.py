"""The built-in examples, which a model wrote and labelled.

`examples/` has a folder for each language. In its files, a heading such as `[identity home job]`
gives the kind and the subjects of the lines below it. `[passing]` heads those that don't last.
"""

import hashlib
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from recalld.v1 import context_pb2

# Things that change, and have one current value or few. Stored sentences have a bit for each, so
# a new one goes at the end.
SUBJECTS = (
    *("name", "age", "home", "job", "studies", "partner", "children", "pets", "vehicle", "device"),
    *("diet", "allergy", "medication", "injury", "condition", "drink", "smoking", "sport"),
    *("hours", "stack", "money"),
    *("length", "format", "emojis", "language", "units", "tone", "address", "code"),
)
# The bit of a sentence whose words announce a change. It may replace a line on any subject.
NEWS = 1 << 62
PASSING = context_pb2.PROFILE_LINE_KIND_UNSPECIFIED
KINDS = {
    "passing": PASSING,
    "instruction": context_pb2.PROFILE_LINE_KIND_INSTRUCTION,
    "health": context_pb2.PROFILE_LINE_KIND_HEALTH,
    "identity": context_pb2.PROFILE_LINE_KIND_IDENTITY,
    "fact": context_pb2.PROFILE_LINE_KIND_FACT,
    "taste": context_pb2.PROFILE_LINE_KIND_TASTE,
}
_FOLDER = Path(__file__).with_name("examples")


class Example(NamedTuple):
    text: str
    language: str
    kind: int
    subjects: int


@cache
def examples() -> tuple[Example, ...]:
    return tuple(
        Example(line, path.parent.name, KINDS[kind], sum(1 << SUBJECTS.index(s) for s in about))
        for path in sorted(_FOLDER.glob("*/*.txt"))
        for (kind, *about), line in _lines(path)
    )


def embedded_places() -> list[int]:
    """A server embeds half of the examples. All would double the wait, for a small gain.

    Each one's own text decides, so that a new example leaves the others as they were.
    """
    return [at for at, own in enumerate(examples()) if zlib.crc32(own.text.encode()) & 1]


def vectors_file(embedder_identity: str) -> Path:
    """The vectors of all examples, in a byte for each dimension. Only the default model has one."""
    texts = [own.text for own in examples()]
    digest = hashlib.sha256(repr((embedder_identity, texts)).encode()).hexdigest()
    return _FOLDER / f"vectors-{digest[:12]}.bin"


@cache
def cues() -> dict[str, list[str]]:
    """For each word of `cues.txt`, the headings that it is under."""
    found: dict[str, list[str]] = {}
    for heading, line in _lines(_FOLDER / "cues.txt"):
        for word in line.casefold().split():
            found.setdefault(word, []).extend(heading)
    return found


def _lines(path: Path) -> Iterator[tuple[list[str], str]]:
    """Each with the words of its heading."""
    heading = []
    for line in path.read_text("utf-8").splitlines():
        if line.startswith("["):
            heading = line.strip("[]").split()
        elif line and not line.startswith("#"):
            yield heading, line
