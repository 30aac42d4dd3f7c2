"""An event as a stored message, and back."""

from collections.abc import Sequence
from datetime import UTC, datetime

from google.adk.events import Event
from google.adk.sessions import State
from google.genai import types

from recalld._context import payload_of
from recalld._models.sessions import Entry, Message

#: In a session's state: its `last_update_time`, and an id that each write replaces. ADK never
#: stores a key with this prefix, so none of an agent's keys can be the same.
REVISION_KEY = f"{State.TEMP_PREFIX}revision"


def time_of(event: Event) -> datetime:
    return datetime.fromtimestamp(event.timestamp, UTC)


def to_message(event: Event) -> Message:
    delta = event.actions.state_delta
    stored = {key: own for key, own in delta.items() if not key.startswith(State.TEMP_PREFIX)}
    actions = event.actions.model_copy(update={"state_delta": stored})
    payload = event.model_copy(update={"actions": actions}).model_dump_json(exclude_none=True)
    return Message(payload_json=payload, timestamp=time_of(event))


def from_entries(entries: Sequence[Entry]) -> list[Event]:
    events: list[Event] = []
    for entry in entries:
        if "invocation_id" in payload_of(entry) or "invocationId" in payload_of(entry):
            events.append(Event.model_validate_json(entry.payload_json))
        else:
            events.append(_from_other(entry, events[-1] if events else None))
    return events


def _from_other(entry: Entry, before: Event | None) -> Event:
    """Another client's message, or a redacted event, which keeps its calls as a Gemini content."""
    is_user = entry.role == "user" and not entry.effective_role
    if entry.redacted and "parts" in (payload := payload_of(entry)):
        content = types.Content.model_validate(payload)
    else:
        role = "model" if entry.role == "assistant" else "user"
        content = types.Content(role=role, parts=[types.Part(text=entry.content)])
    # A tool's result is stored without its agent's name, which is that of the call before it.
    agent = entry.name or (before.author if before and entry.effective_role else entry.role)
    return Event(
        id=f"message-{entry.id}",
        invocation_id=before.invocation_id if before and not is_user else entry.turn_id,
        author="user" if is_user else agent,
        content=content,
        timestamp=entry.timestamp.timestamp(),
    )
