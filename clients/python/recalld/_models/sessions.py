"""Sessions, their entries, and contexts."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, Protocol, TypeAlias

from recalld._models.memories import Memory
from recalld._models.values import HasPayload, Vector

EntryKind: TypeAlias = Literal["message", "summary"]
SummaryKind: TypeAlias = Literal["leaf", "condensed"]


@dataclass(frozen=True, slots=True)
class Message:
    """A message to store.

    Attributes:
        role: "user", "assistant", "system", "tool" or any other text.
        content: The text. The server derives an empty role or content from the payload.
        name: The speaker.
        timestamp: Now when None. It never decides order.
        token_count: Estimated when 0.
        payload: The provider's own message, as Python values.
        payload_json: The same as JSON text instead, which comes back byte for byte.
        embedding: A vector from the server's model, to store instead of embedding `content`.
    """

    role: str = ""
    content: str = ""
    _: KW_ONLY
    name: str = ""
    timestamp: datetime | None = None
    token_count: int = 0
    payload: Any = None
    payload_json: str = ""
    embedding: Vector | None = None


@dataclass(frozen=True, slots=True)
class SummaryInfo:
    """What a summary stands for: the entries that it replaces, and the messages under them."""

    source_ids: tuple[int, ...]
    first_message_id: int
    last_message_id: int
    message_count: int
    end_timestamp: datetime
    summarizer: str


@dataclass(frozen=True, slots=True)
class Entry(HasPayload):
    """A stored message (`depth` 0) or summary. `truncated`: it was cut to fit a context."""

    id: int
    session_id: str
    turn_id: str
    depth: int
    role: str
    name: str
    content: str
    token_count: int
    timestamp: datetime
    payload_json: str
    summary: SummaryInfo | None
    truncated: bool


class _PydanticModel(Protocol):
    def model_dump(self) -> Any: ...


MessageLike: TypeAlias = Message | Entry | Mapping[str, Any] | _PydanticModel
"""A `Message`, an `Entry` to copy, or a provider's own message, which becomes the payload."""


@dataclass(frozen=True, slots=True)
class Turn:
    """A user message and all that answers it.

    Attributes:
        continued: The turn's earlier messages lie before the `after_id` that was asked for.
        reaches_back: How many turns back lies the earliest tool call that this turn answers.
        epoch: The session's epoch when it was read. Pop and clear change it.
    """

    id: str
    invocation_id: str
    messages: tuple[Entry, ...]
    continued: bool
    reaches_back: int
    epoch: int


@dataclass(frozen=True, slots=True)
class PushResult:
    """The entry id of each message. `created` is false when the turn was there already."""

    turn_id: str
    ids: tuple[int, ...]
    created: bool
    epoch: int


@dataclass(frozen=True, slots=True)
class IngestResult:
    """The entry id of each message."""

    ids: tuple[int, ...]
    epoch: int


@dataclass(frozen=True, slots=True)
class ClearResult:
    """What clearing a session deleted."""

    messages_deleted: int
    summaries_deleted: int
    epoch: int


@dataclass(frozen=True, slots=True)
class SessionInfo:
    """A session that holds messages."""

    org_id: str
    app_name: str
    user_id: str
    session_id: str
    message_count: int
    summary_count: int
    turn_count: int
    created_at: datetime
    updated_at: datetime


@dataclass(frozen=True, slots=True)
class SessionStats:
    """What a session holds. Active entries are those that no summary covers."""

    message_count: int
    summary_count: int
    turn_count: int
    active_tokens: int
    active_entries: int
    pending_embeddings: int
    epoch: int


@dataclass(frozen=True, slots=True)
class EntryHit:
    """A message or summary that a search found. `snippet` has each match between `**` marks."""

    entry: Entry
    score: float
    snippet: str
    relevance: float | None
    score_parts: dict[str, float] = field(hash=False)


@dataclass(frozen=True, slots=True)
class CompactionStats:
    """What one compaction did. With `allowance_spent`, another would go on."""

    messages_compacted: int
    summaries_created: int
    tokens_saved: int
    duration: timedelta
    allowance_spent: bool


@dataclass(frozen=True, slots=True)
class Context:
    """Markdown for a system prompt, and what it costs."""

    text: str
    token_count: int


@dataclass(frozen=True, slots=True)
class ContextMemory:
    """A memory in a context. Project and reference memories are `possibly_stale`."""

    memory: Memory
    possibly_stale: bool


@dataclass(frozen=True, slots=True)
class AssembledContext(Context):
    """A context with its parts: memories, relevant older messages and this session's history."""

    memories: tuple[ContextMemory, ...]
    related: tuple[Entry, ...]
    history: tuple[Entry, ...]
    degraded: bool


@dataclass(frozen=True, slots=True)
class Summary:
    """A summary's text, and who wrote it."""

    summary: str
    summarizer: str


@dataclass(frozen=True, slots=True)
class SummarizerInfo:
    """A summarizer, and the model behind it if there is one."""

    name: str
    model: str
