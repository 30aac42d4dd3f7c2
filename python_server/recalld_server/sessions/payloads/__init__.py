"""What a provider's own message says: who spoke, the text, and which result answers which call."""

from recalld_server.requests.json_text import parse_json
from recalld_server.sessions.payloads import gemini, openai_chat, openai_responses
from recalld_server.sessions.payloads.facts import PayloadFacts

__all__ = ["PayloadFacts", "read_payload"]


def read_payload(payload_json: str) -> PayloadFacts:
    """Raises `ValueError` for what is not JSON. An unknown shape gives empty facts."""
    payload = parse_json(payload_json)
    if isinstance(payload, dict):
        for read in (openai_responses.read_item, gemini.read_content, openai_chat.read_message):
            if facts := read(payload):
                return facts
    return PayloadFacts()
