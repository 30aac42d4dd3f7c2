"""A session for the OpenAI Agents SDK. Needs the extra `openai-agents`."""

from collections.abc import Sequence
from typing import Any, cast

try:
    from agents import TResponseInputItem
    from agents.memory import (
        SessionABC,
        SessionSettings,
        await_session_mutation,
        coerce_session_settings,
        resolve_session_limit,
    )
except ModuleNotFoundError as error:
    error.add_note("recalld.openai_agents needs the extra 'openai-agents' of its package.")
    raise

from recalld._async_client import AsyncClient
from recalld._client import Client
from recalld._integration import Bridge, check_size, in_batches
from recalld._models.sessions import Entry, Message, Turn
from recalld._operations import admin, sessions
from recalld._transport.calls import Call, Steps
from recalld._wire.provider_messages import message_text
from recalld._wire.values import invalid, several
from recalld.errors import AbortedError, InvalidArgumentError, ResourceExhaustedError

__all__ = ["RecalldSession"]

_READ_ATTEMPTS = 5
_MOST_TURNS = 2**31 - 1


class RecalldSession(SessionABC):
    """Keeps an agent's history in a recalld session: `Runner.run(agent, text, session=...)`.

    It caches nothing, so any number of objects and processes can share one session.
    """

    def __init__(
        self,
        client: Client | AsyncClient,
        session_id: str,
        *,
        user_id: str = "",
        app_name: str = "",
        session_settings: SessionSettings | dict[str, Any] | None = None,
    ) -> None:
        """Names the session. It exists from its first write.

        Args:
            client: Either client. It stays yours to close.
            user_id: Empty: the key's user if it has one, otherwise no user.
            app_name: Empty: the client's.
            session_settings: Its `limit` is the default of `get_items`.
        """
        if not session_id:
            raise invalid("session_id", "is required")
        self.session_id = session_id
        self.session_settings = coerce_session_settings(session_settings or SessionSettings())
        self._bridge = Bridge(client)
        self._tenant = self._bridge.tenant
        self._owner: dict[str, Any] = {"user_id": user_id, "app_name": app_name}

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The newest `limit` items, oldest first, compacted ones included. Negative: all."""
        limit = resolve_session_limit(limit, self.session_settings)
        if limit is not None and not 0 <= limit <= _MOST_TURNS:
            limit = None
        turns = await self._bridge.run_async(self._read(limit))
        entries = [entry for turn in turns for entry in turn.messages]
        return [_item(entry) for entry in (entries[-limit:] if limit else entries)]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Appends the items: atomically, unless they are too many for one request."""
        messages = [_message(item) for item in several("items", items) or ()]
        if messages:
            await await_session_mutation(self._bridge.run_async(self._append(messages)))

    async def pop_item(self) -> TResponseInputItem | None:
        """Removes and returns the newest item. None if there is none."""
        call = sessions.pop_message(self._tenant, self.session_id, **self._owner)
        entry = await await_session_mutation(self._bridge.run_async(call))
        return _item(entry) if entry else None

    async def clear_session(self) -> None:
        """Deletes the session's items and summaries."""
        call = sessions.clear_session(self._tenant, self.session_id, **self._owner)
        await await_session_mutation(self._bridge.run_async(call))

    def _read(self, limit: int | None, attempts: int = _READ_ATTEMPTS) -> Steps[list[Turn]]:
        try:
            # No turn is empty, so the last n turns hold the last n items.
            turns: list[Turn] = yield sessions.hydrate(
                self._tenant, self.session_id, max_turns=limit, **self._owner
            )
        except AbortedError:  # Another writer popped or cleared meanwhile.
            if attempts == 1:
                raise
            turns = yield from self._read(limit, attempts - 1)
        return turns

    def _append(self, messages: Sequence[Message]) -> Steps[None]:
        try:
            yield self._ingest(messages)
        except (InvalidArgumentError, ResourceExhaustedError):
            limits = (yield admin.get_server_info(self._tenant)).limits
            # A server from before `max_payload_bytes` reports it as 0.
            limit = limits.max_payload_bytes or limits.max_text_bytes
            for place, message in enumerate(messages):
                check_size(f"items[{place}]", message.payload_json, limit, "--max-payload-bytes")
            batches = in_batches(messages, lambda m: len(m.payload_json.encode()), limits)
            if len(batches) == 1:
                raise
            for batch in batches:
                yield self._ingest(batch)

    def _ingest(self, messages: Sequence[Message]) -> Call[Any]:
        return sessions.ingest(self._tenant, self.session_id, messages, **self._owner)


def _message(item: TResponseInputItem) -> Message:
    if not (text := message_text(item)).startswith("{"):
        raise invalid("items", "must hold dicts", [item])
    return Message(payload_json=text)


def _item(entry: Entry) -> TResponseInputItem:
    """A message that another client wrote as plain text has no payload."""
    item = entry.payload if entry.payload_json else {"role": entry.role, "content": entry.content}
    return cast(TResponseInputItem, item)
