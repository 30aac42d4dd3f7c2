"""Anthropic's content blocks for thinking and tools."""

from recalld_server.sessions.payloads.content import content_text, result_text
from recalld_server.sessions.payloads.facts import Reading, id_key
from recalld_server.sessions.payloads.parts import Text
from recalld_server.sessions.payloads.rendering import JsonObject, marker, text_at
from recalld_server.sessions.payloads.results import result_parts


def read_block(block: JsonObject, reading: Reading) -> bool:
    """False for any other block, such as text or an image."""
    kind = text_at(block, "type")
    if kind == "tool_use":
        reading.call(text_at(block, "id"), text_at(block, "name"), block.get("input"))
    elif kind == "tool_result":
        content, failed = result_parts(block.get("content")), block.get("is_error") is True
        reading.result(text_at(block, "tool_use_id"), "", content, is_error=failed)
    # Server tools have types such as server_tool_use and web_search_tool_result.
    elif kind.endswith("tool_use"):
        reading.hosted_call(text_at(block, "name"), block.get("input"), id_key(block.get("id")))
    elif kind.endswith("tool_result") and "tool_call_id" not in block:
        reading.hosted_result(id_key(block.get("tool_use_id")), result_text(block.get("content")))
    elif kind == "search_result":
        reading.hosted_result("", content_text(block))
    elif kind == "compaction":
        reading.attach(Text(marker("compaction")))
    elif kind in ("thinking", "redacted_thinking"):
        reading.think(text_at(block, "thinking"))
    else:
        return False
    return True
