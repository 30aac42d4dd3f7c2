"""Stores conversations, turn by turn, but no message that is there already.

A turn's id is a hash of the conversation up to its first message. So a repeated import finds its
turns, and a conversation that has grown or been edited adds only what differs.
"""

import hashlib
import uuid
from collections.abc import Iterator

from google.protobuf.timestamp_pb2 import Timestamp

from recalld.v1.common_pb2 import Entry
from recalld_server.cli.readers.chats import ChatMessage, Conversation, message_digest
from recalld_server.cli.readers.options import Options
from recalld_server.cli.readers.problems import at
from recalld_server.cli.readers.target import ITEM_OVERHEAD, Advance, Tally, Target
from recalld_server.errors import check_limit
from recalld_server.requests.checks import check_identifier
from recalld_server.sessions.extraction_trigger import IMPORT_INVOCATION

# By turn id, the digest of each of its messages.
_Turns = dict[str, list[bytes]]


def _running_hashes(messages: list[ChatMessage], digests: list[bytes]) -> Iterator[bytes]:
    state = hashlib.sha256()
    for each, digest in zip(messages, digests, strict=True):
        # The same words on another day are another message.
        when = each.message.timestamp
        state.update(digest + (when.isoformat(timespec="seconds") if when else "").encode())
        yield state.digest()


class ChatLoader:
    """One pass over the conversations. Unless it `writes`, it only checks and counts."""

    def __init__(self, target: Target, options: Options, tally: Tally, *, writes: bool) -> None:
        self._target = target
        self._client = target.client.with_options(app_name=options.app_name)
        self._options = options
        self._tally = tally
        self._writes = writes
        # What a pass that doesn't write would have written, by user and session.
        self._planned: dict[tuple[str, str], _Turns] = {}
        self._taken = 0

    def take(self, conversation: Conversation, advance: Advance) -> None:
        if not (messages := conversation.messages):
            self._tally.left_out["conversations without messages"] += 1
            return
        sizes = [self._measure(each) for each in messages]
        digests = [message_digest(each.message) for each in messages]
        hashes = list(_running_hashes(messages, digests))
        with at(conversation.place):
            user_id, session_id = self._names(conversation, hashes[-1])
        turns = self._planned.setdefault((user_id, session_id), {}) if not self._writes else {}
        for turn in self._client.hydrate(session_id, user_id=user_id):
            turns[turn.id] = [message_digest(message) for message in turn.messages]
        new = 0
        ids = [str(uuid.UUID(bytes=digest[:16], version=5)) for digest in hashes]
        for start, end in self._missing(messages, sizes, digests, ids, turns):
            turns[ids[start]] = digests[start:end]
            if self._writes:
                self._client.push_turn(
                    session_id,
                    [each.message for each in messages[start:end]],
                    user_id=user_id,
                    turn_id=ids[start],
                    invocation_id=IMPORT_INVOCATION,
                )
            new += end - start
            advance(end - start)
        advance(len(messages) - new)
        self._tally.imported.update(sessions=int(new > 0), messages=new)
        self._tally.skipped.update(sessions=int(new == 0), messages=len(messages) - new)
        self._tally.session_ids[session_id] = None

    def _measure(self, chat: ChatMessage) -> int:
        with at(chat.place):
            fields = ("role", "name", "content", "timestamp", "payload_json")
            entry = Entry(**{name: getattr(chat.message, name) for name in fields})
            size = entry.ByteSize() + ITEM_OVERHEAD
            if not self._writes:
                self._tally.warn(
                    chat.place, self._target.reader.read("message", entry, Timestamp())
                )
                check_limit("a message", size, self._target.request_bytes, "bytes")
        return size

    def _names(self, conversation: Conversation, digest: bytes) -> tuple[str, str]:
        options = self._options
        self._taken += 1
        if options.session_id and self._taken > 1:
            raise ValueError("a second conversation starts here, and --session names only one")
        user_id = options.owner(conversation.user_id)
        session_id = options.session_id or conversation.session_id or f"chat_{digest.hex()[:16]}"
        names = {"user_id": user_id, "session_id": session_id, "--app": options.app_name}
        for field, name in names.items():
            check_identifier(field, name)
            name.encode()
        return user_id, session_id

    def _missing(
        self,
        messages: list[ChatMessage],
        sizes: list[int],
        digests: list[bytes],
        ids: list[str],
        stored: _Turns,
    ) -> Iterator[tuple[int, int]]:
        """The ranges to push. A turn too large for one request goes on in another."""
        start = 0
        while start < len(messages):
            end = start + 1
            if (there := stored.get(ids[start])) is not None:
                stop = min(len(messages), start + len(there))
                while end < stop and digests[end] == there[end - start]:
                    end += 1
            else:
                room = self._target.request_bytes - sizes[start]
                stop = min(len(messages), start + self._target.settings.max_batch_items)
                while end < stop and not messages[end].opens_turn and sizes[end] <= room:
                    room, end = room - sizes[end], end + 1
                yield start, end
            start = end
