"""A provider's whole response, stored as the answer. Of several choices, the first is read."""

from recalld_server.sessions.payloads import gemini, openai_chat
from recalld_server.sessions.payloads.blocks import read_blocks, read_item
from recalld_server.sessions.payloads.facts import Reading
from recalld_server.sessions.payloads.rendering import JsonObject, object_at, objects_at, text_at


def read_response(response: JsonObject, reading: Reading) -> str | None:
    if choices := objects_at(response, "choices"):
        return openai_chat.read_message(object_at(choices[0], "message"), reading)
    if candidates := objects_at(response, "candidates"):
        if not (
            "content" in candidates[0] or text_at(candidates[0], "finishReason", "finish_reason")
        ):
            return None
        return gemini.read_content(
            {**object_at(candidates[0], "content"), "role": "model"}, reading
        )
    if bedrock_message := object_at(object_at(response, "output"), "message"):
        return openai_chat.read_message(bedrock_message, reading)
    if response.get("object") == "response":
        return _read_items(objects_at(response, "output"), reading)
    items = objects_at(response, "steps") or objects_at(response, "outputs")
    if items and "status" in response and all(text_at(item, "type") for item in items):
        return _read_items(items, reading)
    return None


def _read_items(items: list[JsonObject], reading: Reading) -> str:
    """OpenAI's Response, or Gemini's Interaction, which may repeat its input."""
    for item in items:
        kind = text_at(item, "type")
        if kind == "message":
            read_blocks(item.get("content"), reading)
        elif kind not in ("user_input", "system_input") and read_item(item, reading) is None:
            read_blocks(item, reading)
    reading.leads_next = False
    return "assistant"
