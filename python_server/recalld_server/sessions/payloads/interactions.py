"""The steps of Gemini Interactions that think, call tools or carry results."""

from recalld_server.sessions.payloads.content import content_text, result_text
from recalld_server.sessions.payloads.facts import Reading, id_key, name_key
from recalld_server.sessions.payloads.rendering import JsonObject, text_at
from recalld_server.sessions.payloads.results import result_parts

_HOSTED_TOOLS = (
    "code_execution",
    "file_search",
    "google_maps",
    "google_search",
    "mcp_server_tool",
    "processing",
    "retrieval",
    "tool_search",
    "url_context",
)
# OpenAI has calls of the same types. Its own have a `call_id` or a `status`.
_OPENAI_FIELDS = ("call_id", "status", "queries")


def read_step(step: JsonObject, reading: Reading) -> str | None:
    kind, name = text_at(step, "type"), text_at(step, "name")
    tool, _, action = kind.rpartition("_")
    if kind == "thought":
        reading.think(content_text(step.get("summary")))
        return "assistant"
    if action == "call" and text_at(step, "id") and not any(map(step.get, _OPENAI_FIELDS)):
        if tool == "function":
            reading.call(step["id"], name, step.get("arguments"), [name_key(name)])
            return "assistant"
        if tool in _HOSTED_TOOLS:
            reading.hosted_call(name or tool, step.get("arguments"), id_key(step["id"]))
            return "assistant"
    if kind == "function_result":
        content, failed = result_parts(step.get("result")), step.get("is_error") is True
        reading.result(text_at(step, "call_id"), name, content, is_error=failed)
        return "tool"
    if action == "result" and tool in _HOSTED_TOOLS:
        reading.hosted_result(id_key(step.get("call_id")), result_text(step.get("result")))
        return "tool"
    return None
