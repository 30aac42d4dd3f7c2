"""What extraction has done, and what it has cost."""

from dataclasses import dataclass

from recalld._models.memories import Memory


@dataclass(frozen=True, slots=True)
class ExtractionUsage:
    """Calls to the extractor, failed ones included, and the tokens that it reported."""

    calls: int
    input_tokens: int
    output_tokens: int


@dataclass(frozen=True, slots=True)
class ExtractionStats:
    """Where extraction stands in one session.

    Attributes:
        unread_messages: Messages that it has not read.
        waiting_messages: Those of them that wait for their first try in the background.
        failed_messages: Those of them on which the extractor has failed. They are tried again.
        last_error: Why the last batch failed. Empty once nothing is left that failed.
    """

    unread_messages: int
    waiting_messages: int
    failed_messages: int
    last_error: str
    usage: ExtractionUsage


@dataclass(frozen=True, slots=True)
class ExtractionResult:
    """What one call of `extract_memories` changed. The memories have no parts or payloads.

    Attributes:
        created: The new memories. One that a later statement had replaced already is inactive.
        superseded: Earlier memories that were superseded or ended, or whose `valid_until` moved.
        confirmed: Earlier memories that only gained a source.
        warnings: A sentence for each fact that was refused.
        unread_messages: Above 0 if the call reached its limit. Call again to go on.
    """

    created: tuple[Memory, ...]
    superseded: tuple[Memory, ...]
    confirmed: tuple[Memory, ...]
    warnings: tuple[str, ...]
    unread_messages: int
    usage: ExtractionUsage
