"""OpenAI Responses items other than messages."""

from recalld_server.sessions.payloads.content import (
    content_text,
    image_from,
    result_text,
)
from recalld_server.sessions.payloads.facts import Reading, id_key, name_key
from recalld_server.sessions.payloads.parts import Text
from recalld_server.sessions.payloads.rendering import (
    JsonObject,
    lines,
    marker,
    objects_at,
    render_value,
    text_at,
)
from recalld_server.sessions.payloads.results import result_parts

# Calls that may have no call_id. Most are run by OpenAI and hold their own result.
_OTHER_CALLS = (
    "function_call",
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "tool_search_call",
    "mcp_call",
    "mcp_list_tools",
    "mcp_approval_request",
)
_OTHER_OUTPUTS = ("function_call_output", "local_shell_call_output", "tool_search_output")
_ARGUMENT_FIELDS = (
    "arguments",
    "input",
    "action",
    "actions",
    "operation",
    "code",
    "queries",
    "server_label",
    "file_id",
    "video_id",
)
ROLES_OF_OPAQUE_ITEMS = {
    "compaction": "assistant",
    "item_reference": "assistant",
    "additional_tools": "developer",
    "compaction_trigger": "system",
    "configuration_update": "system",
    "current_time_reminder": "system",
    "reasoning_deadline": "system",
}


def read_item(item: JsonObject, reading: Reading) -> str | None:
    kind = text_at(item, "type")
    if kind == "reasoning":
        reading.think(lines(content_text(item.get("summary")), content_text(item.get("content"))))
        return "assistant"
    if is_call(item):
        _read_call(kind, item, reading)
        return "assistant"
    if is_output(item):
        _read_output(kind, item, reading)
        return "tool"
    if kind == "mcp_approval_response":
        reading.hosted_result(id_key(item.get("approval_request_id")), output_text(item))
        return "tool"
    if kind in ROLES_OF_OPAQUE_ITEMS:
        reading.attach(Text(opaque_text(item)))
    return ROLES_OF_OPAQUE_ITEMS.get(kind)


def is_call(item: JsonObject) -> bool:
    kind, paired = text_at(item, "type"), bool(text_at(item, "call_id"))
    return kind in _OTHER_CALLS or (paired and (kind.endswith("_call") or kind == "program"))


def is_output(item: JsonObject) -> bool:
    kind, paired = text_at(item, "type"), bool(text_at(item, "call_id"))
    return kind in _OTHER_OUTPUTS or (paired and kind.endswith("_output"))


def arguments_of(call: JsonObject) -> object:
    if call.get("type") == "image_generation_call":
        return call.get("revised_prompt")
    return next((call[field] for field in _ARGUMENT_FIELDS if call.get(field) is not None), None)


def opaque_text(item: JsonObject) -> str:
    label = text_at(item, "current_time", "deadline")
    return marker(text_at(item, "type").replace("_", " "), label)


def _read_call(kind: str, item: JsonObject, reading: Reading) -> None:
    call_id, name = text_at(item, "call_id"), text_at(item, "name") or kind.removesuffix("_call")
    arguments = arguments_of(item)
    keys = []
    if kind in ("local_shell_call", "mcp_approval_request"):
        keys.append(id_key(item.get("id")))
    elif kind in ("function_call", "tool_search_call") and not call_id:
        keys.append(name_key(name))
    if kind == "image_generation_call":
        reading.hosted_call(name, arguments)
        if result := text_at(item, "result"):
            reading.attach(image_from(result) or Text(marker("image")))
    elif kind == "function_call" or (call_id and kind not in _OTHER_CALLS):
        reading.call(call_id, name, arguments, keys)
    else:
        reading.hosted_call(name, arguments, id_key(call_id), *keys)
    reading.hosted_result(id_key(item.get("approval_request_id")), output_text(item))


def _read_output(kind: str, item: JsonObject, reading: Reading) -> None:
    call_id = text_at(item, "call_id")
    if kind == "tool_search_output":
        reading.hosted_result(id_key(call_id) or name_key("tool_search"), output_text(item))
        return
    if kind == "local_shell_call_output":
        call_id = call_id or text_at(item, "id")
    if kind in ("function_call_output", "custom_tool_call_output", "computer_call_output"):
        content = [*result_parts(item.get("output")), Text(render_value(item.get("error")))]
    else:
        content = [Text(output_text(item))]
    reading.result(call_id, text_at(item, "name"), content)


def output_text(item: JsonObject) -> str:
    kind = text_at(item, "type")
    if kind == "mcp_approval_response":
        return lines(
            "approved" if item.get("approve") is True else "denied", text_at(item, "reason")
        )
    output = item.get("result" if kind == "program_output" else "output")
    return lines(
        content_text(output) if kind == "shell_call_output" else result_text(output),
        content_text(item.get("results") or item.get("outputs")),
        ", ".join(text_at(tool, "name", "type") for tool in objects_at(item, "tools")),
        render_value(item.get("error")),
    )
