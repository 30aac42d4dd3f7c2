"""A caller's memory: checked, given its defaults, analysed and embedded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from recalld.v1 import memory_pb2 as pb
from recalld_server.db.records import statement_slices
from recalld_server.db.vectors import vector_fields
from recalld_server.errors import check_limit, invalid
from recalld_server.memories.images import take_images
from recalld_server.memories.sources import read_sources
from recalld_server.providers.embedders.base import (
    EmbedderError,
    TextError,
    TextRejectedError,
)
from recalld_server.providers.embedders.service import (
    Embeddings,
    embedder_fails_on,
    embedder_unavailable,
)
from recalld_server.requests import checks
from recalld_server.requests.copies import copy_without
from recalld_server.requests.metadata import read_metadata
from recalld_server.settings import Settings
from recalld_server.text.analysis import Document, analyze_document

MAX_PATH_LABELS = 32
_MAX_PARTS = 1000
_VECTOR_BYTES_PER_CHAR = 16
_DEFAULT_IMPORTANCE = 5
SHORT_TERM_SECONDS = 24 * 3600
_MAX_TTL_SECONDS = 1000 * 365 * 86_400
_NOT_STORED = (
    "id",
    "embedding",
    "active",
    "revision",
    "created_at",
    "updated_at",
    "last_accessed_at",
    "store_id",
    "user_id",
    "supersedes_id",
    "superseded_by_id",
    "pinned",
    "sources",
    "valid_until",
    "forgotten",
    "extracted",
    "confirmed_at",
)


@dataclass(slots=True)
class Draft:
    # Where it stands in the request, such as "memories[3]".
    field: str
    # The caller's id, or empty.
    id: str
    # What a caller can set, but for the id, the embedding, the images' bytes, pin and sources.
    memory: pb.Memory
    # Equal for memories that are equal in all that a caller can set, but for the pin and sources.
    likeness: bytes
    images: dict[str, bytes]
    metadata: dict[str, Any] | None
    # What is embedded.
    text: str
    document: Document
    # As `vector_fields` gives them.
    vectors: dict[str, Any] | None
    # None if the caller left it unset.
    pinned: bool | None
    sources: list[pb.MemorySource]


def check_tags(field: str, tags: Sequence[str], settings: Settings) -> None:
    check_limit(field, len(tags), settings.max_tags, "tags")
    for place, tag in enumerate(tags):
        check_limit(f"{field}[{place}]", len(tag), settings.max_tag_chars, "characters")
        checks.check_no_nul(f"{field}[{place}]", tag)
        if not tag:
            raise invalid(f"{field}[{place}]", "must not be empty")


def check_path(field: str, labels: Sequence[str]) -> None:
    check_limit(field, len(labels), MAX_PATH_LABELS, "labels")
    for place, label in enumerate(labels):
        checks.check_identifier(f"{field}[{place}]", label)


def embedded_text(memory: pb.Memory) -> str:
    return "\n".join([memory.content, *(part.text for part in memory.parts if part.text)])


def searchable_text(memory: pb.Memory) -> str:
    """What keywords match and a reranker reads. Labels stay out of the vector, so an update of
    them needs no embedder and keeps a vector that the caller gave.
    """
    # A heading that asks must not make the note that answers it rank as a question.
    labels = " ".join([*memory.path, *memory.tags]).replace("?", " ").replace("？", " ")
    return "\n".join(filter(None, [embedded_text(memory), labels]))


def likeness_of(stored: pb.Memory) -> bytes:
    """As in Remember, the expiry that a ttl gave doesn't make two memories differ."""
    timed = ["expires_at"] if stored.HasField("ttl") else []
    return copy_without(stored, *_NOT_STORED, *timed).SerializeToString(deterministic=True)


def read_draft(field: str, given: pb.Memory, settings: Settings, dimensions: int) -> Draft:
    _check_fields(field, given, settings)
    vector = checks.unit_vector(f"{field}.embedding", given.embedding, dimensions)
    memory = copy_without(given, *_NOT_STORED)
    memory.DiscardUnknownFields()
    images = take_images(field, memory, settings) if memory.parts else {}
    metadata = None
    if memory.metadata.fields:
        metadata = read_metadata(f"{field}.metadata", memory.metadata, settings)
    else:
        memory.ClearField("metadata")

    memory.kind = memory.kind or pb.MEMORY_KIND_FACT
    memory.memory_type = memory.memory_type or pb.MEMORY_TYPE_LONG_TERM
    memory.importance = memory.importance or _DEFAULT_IMPORTANCE
    says_when = memory.HasField("expires_at") or memory.HasField("ttl")
    if memory.memory_type == pb.MEMORY_TYPE_SHORT_TERM and not says_when:
        memory.ttl.seconds = SHORT_TERM_SECONDS

    likeness = memory.SerializeToString(deterministic=True)
    return Draft(
        field,
        given.id,
        memory,
        likeness if vector is None else likeness + vector.tobytes(),
        images,
        metadata,
        embedded_text(memory),
        analyze_document(searchable_text(memory)),
        None if vector is None else vector_fields(vector[None]),
        given.pinned if given.HasField("pinned") else None,
        read_sources(f"{field}.sources", given.sources) if given.sources else [],
    )


async def embed_drafts(drafts: Sequence[Draft], embeddings: Embeddings) -> None:
    """Raises for the first draft whose text the embedder refuses."""
    waiting = [draft for draft in drafts if draft.vectors is None]
    # A part at a time, since the vectors of passages are large until they are packed.
    for run in statement_slices(waiting, lambda draft: _VECTOR_BYTES_PER_CHAR * len(draft.text)):
        try:
            embedded = await embeddings.documents([draft.text for draft in waiting[run]])
        except EmbedderError as error:
            raise embedder_unavailable(error) from error
        for draft, vectors in zip(waiting[run], embedded, strict=True):
            if isinstance(vectors, TextRejectedError):
                problem = f"must hold only text that the embedder accepts ({vectors})"
                raise invalid(draft.field, problem)
            if isinstance(vectors, TextError):
                raise embedder_fails_on(draft.field, vectors)
            draft.vectors = vector_fields(vectors)


def _check_fields(field: str, memory: pb.Memory, settings: Settings) -> None:
    checks.check_identifier(f"{field}.id", memory.id)
    checks.check_identifier(f"{field}.app_name", memory.app_name)
    check_limit(f"{field}.content", len(memory.content), settings.max_content_chars, "characters")
    if not memory.content.strip():
        raise invalid(f"{field}.content", "must not be blank", memory.content)
    checks.check_enum(f"{field}.kind", memory.kind, pb.MemoryKind)
    checks.check_enum(f"{field}.memory_type", memory.memory_type, pb.MemoryType)
    checks.check_range(f"{field}.importance", memory.importance or _DEFAULT_IMPORTANCE, 1, 10)
    check_tags(f"{field}.tags", memory.tags, settings)
    check_path(f"{field}.path", memory.path)
    checks.check_payload(f"{field}.payload_json", memory.payload_json, settings)
    if memory.parts:
        check_limit(f"{field}.parts", len(memory.parts), _MAX_PARTS, "parts")
        checks.check_text_bytes(f"{field}.parts", "".join(p.text for p in memory.parts), settings)
        for place, part in enumerate(memory.parts):
            if part.WhichOneof("value") is None:
                raise invalid(f"{field}.parts[{place}]", "must be text or an image")
    if memory.HasField("occurred_at"):
        checks.check_timestamp(f"{field}.occurred_at", memory.occurred_at)
    if memory.HasField("expires_at"):
        checks.check_timestamp(f"{field}.expires_at", memory.expires_at)
    if memory.HasField("ttl"):
        seconds, nanos = memory.ttl.seconds, memory.ttl.nanos
        if not (0 <= seconds <= _MAX_TTL_SECONDS and 0 <= nanos < 10**9 and seconds + nanos):
            raise invalid(f"{field}.ttl", "must be above 0 and at most 1,000 years", seconds)
