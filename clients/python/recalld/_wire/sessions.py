"""Messages and entries, to and from protobuf."""

from collections.abc import Iterable, Mapping

from recalld._models.sessions import Entry, EntryHit, Message, MessageLike, SummaryInfo
from recalld._wire.json_values import payload_text
from recalld._wire.memories import from_score_parts
from recalld._wire.values import (
    build,
    copy_fields,
    from_timestamp,
    invalid,
    set_vector,
    several,
    to_timestamp,
)
from recalld.v1 import common_pb2 as pb
from recalld.v1 import context_pb2


def to_entries(field: str, messages: Iterable[MessageLike]) -> list[pb.Entry]:
    return [_to_entry(field, message) for message in several(field, messages) or ()]


def _to_entry(field: str, message: MessageLike) -> pb.Entry:
    if not isinstance(message, (Message, Entry)):
        if not isinstance(message, Mapping) and not hasattr(message, "model_dump"):
            raise invalid(field, "must hold Message objects or a provider's messages", [message])
        return pb.Entry(payload_json=payload_text(message, ""))
    entry = build(
        pb.Entry,
        role=message.role,
        name=message.name,
        content=message.content,
        token_count=message.token_count,
        timestamp=to_timestamp("timestamp", message.timestamp),
        payload_json=payload_text(
            message.payload if isinstance(message, Message) else None, message.payload_json
        ),
    )
    if isinstance(message, Message):
        set_vector(entry, "embedding", message.embedding)
    else:
        entry.depth = message.depth
    return entry


def from_entry(entry: pb.Entry) -> Entry:
    return Entry(
        entry.id,
        entry.session_id,
        entry.turn_id,
        entry.depth,
        entry.role,
        entry.name,
        entry.content,
        entry.token_count,
        from_timestamp(entry.timestamp),
        entry.payload_json,
        copy_fields(SummaryInfo, entry.summary) if entry.HasField("summary") else None,
        entry.truncated,
    )


def from_entry_hit(hit: context_pb2.EntryHit) -> EntryHit:
    relevance = hit.relevance if hit.HasField("relevance") else None
    return EntryHit(from_entry(hit.entry), hit.score, hit.snippet, relevance, from_score_parts(hit))
