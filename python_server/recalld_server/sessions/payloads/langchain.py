"""LangChain's messages, as `model_dump`, `message_to_dict` and `dumpd` write them."""

from recalld_server.sessions.payloads.blocks import read_blocks
from recalld_server.sessions.payloads.facts import Reading, name_key
from recalld_server.sessions.payloads.openai_chat import read_calls
from recalld_server.sessions.payloads.rendering import JsonObject, object_at, objects_at, text_at
from recalld_server.sessions.payloads.results import result_parts

_ROLES = {
    "human": "user",
    "ai": "assistant",
    "system": "system",
    "tool": "tool",
    "function": "tool",
    # Has a role of its own.
    "chat": "",
}


def read_message(message: JsonObject, reading: Reading) -> str | None:
    kind, fields = _unwrap(message)
    if kind not in _ROLES or "content" not in fields:
        return None
    role, name = _ROLES[kind] or text_at(fields, "role"), text_at(fields, "name")
    if role == "tool":
        content, failed = result_parts(fields["content"]), fields.get("status") == "error"
        reading.result(text_at(fields, "tool_call_id"), name, content, is_error=failed)
        return role
    reading.name, extras = name, object_at(fields, "additional_kwargs")
    if thoughts := text_at(extras, "reasoning_content"):
        reading.think(thoughts)
    read_blocks(fields["content"], reading)
    reading.say(text_at(extras, "refusal"))
    calls = objects_at(fields, "tool_calls") + objects_at(fields, "invalid_tool_calls")
    for call in calls:
        call_id, tool = text_at(call, "id"), text_at(call, "name")
        # The provider's own block for the same call may be in the content.
        if not reading.has_call(call_id):
            reading.call(call_id, tool, call.get("args"), [] if call_id else [name_key(tool)])
    if not calls:
        read_calls(extras, reading)
    return role


def _unwrap(message: JsonObject) -> tuple[str, JsonObject]:
    kind, path = text_at(message, "type"), message.get("id")
    if kind == "constructor" and isinstance(path, list) and path and isinstance(path[-1], str):
        kind, fields = path[-1], object_at(message, "kwargs")
    else:
        fields = message if "content" in message else object_at(message, "data")
    return kind.removesuffix("Chunk").removesuffix("Message").lower(), fields
