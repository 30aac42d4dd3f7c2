"""What a provider's own message says: who spoke, the text, and which result answers which call."""

from recalld_server.requests.json_text import parse_json
from recalld_server.sessions.payloads import (
    adk,
    gemini,
    langchain,
    openai_chat,
    pydantic_ai,
    unknown,
    vercel,
    whole_responses,
)
from recalld_server.sessions.payloads.blocks import read_item
from recalld_server.sessions.payloads.facts import PayloadFacts, Reading

__all__ = ["PayloadFacts", "read_payload"]

# Each returns the message's role, or None for another shape. The narrowest shapes come first.
_READERS = (
    read_item,
    pydantic_ai.read_message,
    langchain.read_message,
    vercel.read_ui_message,
    gemini.read_content,
    openai_chat.read_message,
    adk.read_event,
    whole_responses.read_response,
)


def read_payload(payload_json: str) -> PayloadFacts:
    """Raises `ValueError` for what is not JSON. An unknown shape gives its text and a problem."""
    payload = parse_json(payload_json)
    if isinstance(payload, dict):
        for read in _READERS:
            reading = Reading()
            if (role := read(payload, reading)) is not None:
                return reading.facts(role)
    reading = Reading()
    unknown.read(payload, reading, unknown.NO_KNOWN_SHAPE)
    return reading.facts("")
