"""What a summarizer is, and how much of its entries it gets to read."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Protocol

from google.protobuf.timestamp_pb2 import Timestamp

from recalld.v1.common_pb2 import Entry
from recalld.v1.summarizer_pb2 import SummaryKind
from recalld_server.speech.speakers import role_of, text_of

_GAP = "\n[…]\n"
# Less text than this takes about as long to read as to hand to a thread.
HEAVY_CHARS = 4000
_SPEAKER_CHARS = 40


class SummarizerError(Exception):
    """The message is safe for clients and logs: no stored text, secret or response body."""

    def __init__(self, message: str, *, is_lasting: bool = False, retry_after: float = 0) -> None:
        super().__init__(message)
        # The same request would fail again.
        self.is_lasting = is_lasting
        self.retry_after = retry_after


class Summarizer(Protocol):
    name: str
    model: str

    async def summarize(
        self, entries: Sequence[Entry], kind: "SummaryKind.ValueType", max_tokens: int
    ) -> str: ...

    async def close(self) -> None: ...


def excerpts(entries: Sequence[Entry], max_chars: int) -> Iterator[tuple[Entry, str]]:
    """Each entry with what it says, `max_chars` in all. The longest lose their middles."""
    contents = list(map(text_of, entries))
    room = each = max_chars
    for done, length in enumerate(sorted(map(len, contents))):
        each = room // (len(contents) - done)
        if length > each:
            break
        room -= length
    for entry, content in zip(entries, contents, strict=True):
        yield entry, content if len(content) <= each else _without_middle(content, each)


def _without_middle(text: str, max_chars: int) -> str:
    half = (max_chars - len(_GAP)) // 2
    return text[:half] + _GAP + text[-half:] if half > 0 else text[:max_chars]


def speaker_of(entry: Entry) -> str:
    """On one line and without a colon, so that `Speaker: text` can be read back."""
    name, role = (
        " ".join(label[:_SPEAKER_CHARS].replace(":", " ").split())
        for label in (entry.name, role_of(entry))
    )
    if role == "tool":
        # Where a user's message wraps the output, the name is that user's.
        return f"tool ({name})" if name and entry.role == "tool" else "tool"
    return name or role or "unknown"


def day_of(time: Timestamp) -> str:
    """The UTC date, or nothing for a time that is unset or out of range."""
    try:
        return datetime.fromtimestamp(time.seconds, UTC).date().isoformat() if time.seconds else ""
    except (ValueError, OverflowError, OSError):
        return ""
