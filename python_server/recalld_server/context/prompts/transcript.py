"""Reads as much of a session as a prompt could show, and summarizes what it leaves out."""

from collections.abc import Collection, Iterable
from contextlib import aclosing
from dataclasses import dataclass, field
from datetime import tzinfo

from recalld.v1.common_pb2 import Entry
from recalld_server.background import run_by_size, size_of
from recalld_server.context.active import existing_pages, message_groups, read_head, source_keys
from recalld_server.context.prompts.pieces import USEFUL_TOKENS
from recalld_server.context.prompts.pricing import FRAME_TOKENS
from recalld_server.db.pool import Database
from recalld_server.db.values import array
from recalld_server.messages.speakers import role_of
from recalld_server.providers.tokens import TokenCounter
from recalld_server.sessions.entries import (
    ANY_PAYLOAD,
    IN_SCOPE,
    NO_LARGE_PAYLOAD,
    Stored,
    pages_between,
    pages_of,
    read_texts,
    without_payload,
)
from recalld_server.sessions.session import NO_CALL, SessionHead, SessionRef
from recalld_server.settings import MIB
from recalld_server.summaries.summarizers.deterministic import summarize_within
from recalld_server.text.memos import Memo

# Any other role is a person's.
_OTHER_ROLES = ("assistant", "model", "ai", "system", "developer", "tool")
_OPENING_MESSAGES = 8
_QUESTION_REACH = 10_000
# The most that is read beyond the newest message, whatever the budget.
_MOST_BYTES = 96 * MIB
_SUMMARIZED_MESSAGES, _SUMMARIZED_BYTES = 400, 2 * MIB

# Of the messages before a key: the last question, the last system message that was shown, and the
# first few up to the first question.
_ESSENTIAL_BEFORE = f"""
(
    SELECT t.key FROM entries t WHERE {IN_SCOPE} AND t.key > %(after)s AND t.key < %(before)s
    AND t.role NOT IN {_OTHER_ROLES} AND coalesce(t.anchor, {NO_CALL}) = {NO_CALL}
    ORDER BY t.key DESC LIMIT 1
) UNION (
    SELECT t.key FROM entries t WHERE {IN_SCOPE} AND t.key = ANY(%(shown)s::bigint[])
    AND t.role IN ('system', 'developer') ORDER BY t.key + 0 DESC LIMIT 1
) UNION SELECT key FROM (
    SELECT key, min(key) FILTER (WHERE role NOT IN {_OTHER_ROLES}) OVER () AS question FROM (
        SELECT t.key, t.role FROM entries t WHERE {IN_SCOPE} AND t.key > %(base)s
        AND t.key < %(before)s ORDER BY t.key LIMIT {_OPENING_MESSAGES}
    ) opening
) marked WHERE key <= coalesce(question, key)
"""


@dataclass(frozen=True, slots=True)
class Transcript:
    db: Database
    session: SessionRef
    head: SessionHead
    budget: int
    # Each summary of a window reads nearly the same entries as the one before.
    memo: Memo = field(default_factory=Memo)

    async def named(self, ids: Iterable[int]) -> list[Stored]:
        keys = sorted(self.head.base + own for own in ids)
        return [stored async for page in pages_of(self.db, self.session, keys) for stored in page]

    async def after(self, entry_id: int) -> list[Stored] | None:
        """None if they are too many for the budget."""
        found, left = list[Stored](), self.budget
        first, last = self.head.base + entry_id + 1, self.head.base + self.head.last_id
        async for page in pages_between(self.db, self.session, first, last):
            found += page
            if (left := left - sum(map(self._least_cost, page))) < 0:
                return None
        return found

    async def newest(self, room: int, shown: Iterable[int]) -> list[Stored]:
        """All that could fit, with the question of its first turn and the session's opening.

        `shown` has the ids in the last window.
        """
        first, last = self.head.base + 1, self.head.base + self.head.last_id
        found: dict[int, Stored] = {}
        read = message_groups(
            self.db, self.session, first, last, ANY_PAYLOAD, self._least_cost, self.budget
        )
        async with aclosing(read) as groups:
            async for group in groups:
                found |= {stored.key: stored for stored in group}
                if (room := room - sum(map(self._least_cost, group))) < 0:
                    break
        if found and len(found) < self.head.message_count:
            base, before = self.head.base, min(found)
            bounds = {"base": base, "after": max(before - _QUESTION_REACH, base), "before": before}
            keys = {"shown": array(base + own for own in shown if base + own < before)}
            rows = await self.db.rows(_ESSENTIAL_BEFORE, {**self.session.params, **bounds, **keys})
            earlier = await self.named(key - base for (key,) in rows)
            found |= {stored.key: stored for stored in earlier}
        return [found[key] for key in sorted(found)]

    async def summary(
        self, before: int, shown: Collection[int], room: int, count: TokenCounter, zone: tzinfo
    ) -> tuple[str, list[int]]:
        """Of the messages before that id that are not shown, with the ids of the first and last."""
        summaries = await self._summaries_before(before)
        covered = summaries[-1].summary.last_message_id if summaries else 0
        messages = await self._newest_texts(covered + 1, before - 1)
        entries = summaries + [entry for entry in messages if entry.id not in shown]
        text = await run_by_size(
            size_of(entries), summarize_within, entries, room, count, zone, self.memo
        )
        self.memo.end_round()
        if not text:
            return "", []
        first, last = entries[0], entries[-1]
        return text, [
            first.summary.first_message_id or first.id,
            last.summary.last_message_id or last.id,
        ]

    def _least_cost(self, stored: Stored) -> int:
        entry = stored.entry
        most = USEFUL_TOKENS if stored.anchor or role_of(entry) == "tool" else self.budget // 8
        # A caller's own count may be higher than any text's.
        tokens = min(entry.token_count, len(entry.content) // 4, most)
        return FRAME_TOKENS + max(tokens, entry.ByteSize() * self.budget // _MOST_BYTES)

    async def _summaries_before(self, before: int) -> list[Entry]:
        """Oldest first. One that reaches further is opened, as far as summaries go."""
        _, waiting = await read_head(self.db, self.session) or (None, [])
        found: list[Entry] = []
        while waiting:
            keys, waiting = waiting, []
            for stored in await read_texts(existing_pages(self.db, self.session, keys)):
                entry, info = stored.entry, stored.entry.summary
                if info.last_message_id < before:
                    found.append(entry)
                elif info.first_message_id < before and entry.depth > 1:
                    waiting += source_keys(entry, stored.key)
        return sorted(found, key=lambda entry: entry.summary.first_message_id)

    async def _newest_texts(self, first: int, last: int) -> list[Entry]:
        found, size, base = list[Entry](), 0, self.head.base
        async for page in pages_between(
            self.db,
            self.session,
            base + first,
            base + last,
            newest_first=True,
            room=NO_LARGE_PAYLOAD,
        ):
            found += (without_payload(stored.entry) for stored in page)
            size += sum(len(stored.entry.content) for stored in page)
            if len(found) >= _SUMMARIZED_MESSAGES or size > _SUMMARIZED_BYTES:
                break
        return found[:_SUMMARIZED_MESSAGES][::-1]
