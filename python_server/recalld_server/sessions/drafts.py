"""A caller's message: checked, completed from its payload, and analysed."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from recalld.v1.common_pb2 import Entry
from recalld_server.db.values import json_bytes, json_time
from recalld_server.errors import check_limit, invalid
from recalld_server.providers.embedders.base import Vectors
from recalld_server.providers.tokens import TokenCounter
from recalld_server.requests import checks
from recalld_server.runtime.background import off_loop_if
from recalld_server.search.text.analysis import analyze_document, hash_text, speaker_terms
from recalld_server.search.text.traits import message_traits
from recalld_server.sessions.payloads import PayloadFacts, read_payload
from recalld_server.sessions.speech import role_of, text_of
from recalld_server.settings import Settings

_NO_FACTS = PayloadFacts()
_HEAVY_BYTES = 32 * 1024

ENTRY_FIELDS = {
    "dated_at": "timestamptz",
    "speaker": "bigint",
    "speaker_last": "bigint",
    "depth": "integer",
    "tokens": "integer",
    "length": "integer",
    "traits": "smallint",
    "role": "text",
    "body": "bytea",
    "folded": "text",
    "terms": "bigint[]",
}


@dataclass(slots=True)
class MessageDraft:
    # Without the fields that come from the log: its id, session and turn.
    entry: Entry
    columns: dict[str, Any]
    vectors: Vectors | None
    calls: list[int]
    answers: list[int]
    leads_next: bool

    @property
    def opens_turn(self) -> bool:
        return self.entry.role == "user" and not self.answers

    @property
    def is_bare_result(self) -> bool:
        """A tool's output that doesn't say which call it answers."""
        return self.entry.role == "tool" and not self.answers


def entry_columns(entry: Entry) -> dict[str, Any]:
    """The values of ENTRY_FIELDS."""
    content = text_of(entry)
    document = analyze_document(content)
    speaker, speaker_last = speaker_terms(entry.name) if entry.name else (0, 0)
    return {
        "dated_at": json_time(entry.timestamp),
        "speaker": speaker,
        "speaker_last": speaker_last,
        "depth": entry.depth,
        "tokens": entry.token_count,
        "length": document.length,
        "traits": message_traits(role_of(entry), content),
        "role": role_of(entry),
        "body": json_bytes(entry.SerializeToString()),
        "folded": document.folded,
        "terms": document.terms,
    }


def text_to_embed(entry: Entry) -> str:
    text = text_of(entry)
    return f"{entry.name}: {text}" if entry.name else text


class MessageReader:
    def __init__(self, settings: Settings, count: TokenCounter, dimensions: int) -> None:
        self._settings = settings
        self._count = count
        self._dimensions = dimensions

    async def read_all(self, field: str, messages: Sequence[Entry]) -> list[MessageDraft]:
        check_limit(field, len(messages), self._settings.max_batch_items, "items")
        seconds, micros = divmod(time.time_ns() // 1000, 10**6)
        now = Timestamp(seconds=seconds, nanos=micros * 1000)
        return await off_loop_if(
            len(messages) > 20 or sum(message.ByteSize() for message in messages) > _HEAVY_BYTES,
            lambda: [self.read(f"{field}[{i}]", m, now) for i, m in enumerate(messages)],
        )

    def read(self, field: str, given: Entry, now: Timestamp) -> MessageDraft:
        self._check(field, given)
        try:
            facts = read_payload(given.payload_json) if given.payload_json else _NO_FACTS
        except ValueError as error:
            problem = f"must be JSON ({error})"
            raise invalid(f"{field}.payload_json", problem, given.payload_json) from None
        content = given.content or self._within_limit(facts.content)
        entry = Entry(
            role=given.role or facts.role[: checks.MAX_IDENTIFIER_CHARS].replace("\0", " "),
            name=given.name,
            content=content,
            token_count=given.token_count or max(1, self._count(content)),
            payload_json=given.payload_json,
        )
        if facts.from_tool and entry.role != "tool":
            entry.effective_role = "tool"
        timestamp = given.timestamp if given.HasField("timestamp") else now
        entry.timestamp.SetInParent()
        entry.timestamp.seconds, entry.timestamp.nanos = timestamp.seconds, timestamp.nanos
        vector = checks.unit_vector(f"{field}.embedding", given.embedding, self._dimensions)
        return MessageDraft(
            entry,
            entry_columns(entry),
            None if vector is None else vector[None],
            [hash_text(call) for call in facts.calls],
            [hash_text(answer) for answer in facts.answers],
            facts.leads_next,
        )

    def _within_limit(self, derived: str) -> str:
        return derived.encode()[: self._settings.max_text_bytes].decode(errors="ignore")

    def _check(self, field: str, given: Entry) -> None:
        checks.check_identifier(f"{field}.role", given.role)
        checks.check_identifier(f"{field}.name", given.name)
        checks.check_text_bytes(f"{field}.content", given.content, self._settings)
        checks.check_text_bytes(f"{field}.payload_json", given.payload_json, self._settings)
        checks.check_not_negative(f"{field}.token_count", given.token_count)
        checks.check_timestamp(f"{field}.timestamp", given.timestamp)
        if not (given.role or given.payload_json):
            raise invalid(f"{field}.role", "is required in a message without payload_json")
        if given.depth:
            raise invalid(
                f"{field}.depth", "must be 0: only compaction writes summaries", given.depth
            )
