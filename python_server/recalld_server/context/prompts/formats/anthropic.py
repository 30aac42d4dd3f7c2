"""Anthropic Messages."""

from collections.abc import Sequence

from recalld_server.context.prompts.formats import base
from recalld_server.context.prompts.formats.base import Content, Format, Json, Native
from recalld_server.sessions.payloads.parts import Call, Image, Result, Text

_BLOCKS: dict[str, tuple[str, type]] = {
    "text": ("text", str),
    "image": ("source", dict),
    "document": ("source", dict),
    "search_result": ("content", list),
    "container_upload": ("file_id", str),
    "thinking": ("thinking", str),
    "redacted_thinking": ("data", str),
    "compaction": ("type", str),
    "tool_use": ("input", dict),
    "tool_result": ("tool_use_id", str),
}
_RESULT_BLOCKS = {kind: _BLOCKS[kind] for kind in ("text", "image", "document", "search_result")}
_RESULT_BLOCKS |= {"tool_reference": ("tool_name", str), "browser_state": ("type", str)}
_NULLABLE = ("citations", "cache_control")
_MAX_CACHE_BREAKPOINTS = 4


class Anthropic(Format):
    strict_roles = True

    def native(self, payload: Json) -> Native | None:
        role, content = payload.get("role"), payload.get("content")
        if role not in ("user", "assistant") or payload.get("name"):
            return None
        if payload.get("tool_calls") or payload.get("function_call"):
            return None
        if isinstance(content, str):
            return Native(role, [{"role": role, "content": content}]) if content.strip() else None
        if not (isinstance(content, list) and base.are_objects(content)):
            return None
        if not base.have_fields((b for b in content if not _is_of_server_tool(b)), _BLOCKS):
            return None
        native, blocks = Native(role), []
        for block in (base.without_nulls(b, allowed=_NULLABLE) for b in content if _is_accepted(b)):
            if block["type"] == "tool_result":
                if not _tidy_result(block):
                    return None
                native.results.append({"role": "user", "content": [block]})
            else:
                blocks.append(block)
        native.messages = [{"role": role, "content": blocks}] if blocks else []
        return native

    def message(self, role: str, content: Content, calls: Sequence[Call] = ()) -> list[Json]:
        if not (calls or base.has_images(content)):
            return [{"role": role, "content": base.plain_text(content)}]
        if role != "user" and content:
            content = [Text(base.plain_text(content))]
        made = [
            {"type": "tool_use", "id": call.id, "name": call.name, "input": base.arguments_of(call)}
            for call in calls
        ]
        return [{"role": role, "content": [*map(_block, content), *made]}]

    def result(self, call: Call, result: Result) -> Json:
        block: Json = {"type": "tool_result", "tool_use_id": call.id}
        if base.has_images(result.content):
            block["content"] = list(map(_block, result.content))
        else:
            block["content"] = base.plain_text(result.content)
        if result.is_error:
            block |= {"content": block["content"] or "Error", "is_error": True}
        return {"role": "user", "content": [block]}

    def needs_next(self, message: Json) -> bool:
        return all(block["type"] in ("thinking", "redacted_thinking") for block in _blocks(message))

    def put_first(self, message: Json, text: str) -> None:
        message["content"] = [_block(Text(text)), *_blocks(message)]

    def prompt(self, system: str, messages: list[Json]) -> Json:
        joined: list[Json] = []
        for message in messages:
            if joined and joined[-1]["role"] == message["role"]:
                joined[-1]["content"] = _blocks(joined[-1])
                joined[-1]["content"] += _blocks(message)
            else:
                joined.append(message)
        marked = [block for own in joined for block in _blocks(own) if block.get("cache_control")]
        for block in marked[:-_MAX_CACHE_BREAKPOINTS]:
            del block["cache_control"]
        return ({"system": system} if system else {}) | {"messages": joined}


def _is_of_server_tool(block: Json) -> bool:
    return str(block.get("type")).endswith(("_tool_use", "_tool_result"))


def _is_accepted(block: Json) -> bool:
    """The API refuses blank text, and thinking that it did not sign."""
    if block["type"] == "text":
        return bool(block["text"].strip())
    return block["type"] != "thinking" or bool(block.get("signature"))


def _tidy_result(block: Json) -> bool:
    """Takes out its blank text. False if the API would still refuse it."""
    if isinstance(content := block.get("content", ""), list):
        if not (base.are_objects(content) and base.have_fields(content, _RESULT_BLOCKS)):
            return False
        content = block["content"] = list(filter(_is_accepted, content))
    return isinstance(content, str | list) and bool(content or not block.get("is_error"))


def _blocks(message: Json) -> list[Json]:
    content = message["content"]
    return [_block(Text(content))] if isinstance(content, str) else content


def _block(part: Text | Image) -> Json:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    if part.data:
        source = {"type": "base64", "media_type": part.media_type, "data": part.data}
        return {"type": "image", "source": source}
    return {"type": "image", "source": {"type": "url", "url": part.url}}
