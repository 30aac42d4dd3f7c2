"""The Vercel AI SDK: the parts of a ModelMessage, and a whole UIMessage."""

from typing import Any

from recalld_server.sessions.payloads import unknown
from recalld_server.sessions.payloads.content import is_media, media_in
from recalld_server.sessions.payloads.facts import Reading, id_key, text_of_parts
from recalld_server.sessions.payloads.parts import Image, Text
from recalld_server.sessions.payloads.rendering import (
    JsonObject,
    lines,
    objects_at,
    render_value,
    text_at,
)
from recalld_server.sessions.payloads.results import result_part, result_parts

_DENIED = "denied"


def read_part(part: JsonObject, reading: Reading) -> bool:
    """False for a part that other providers have too, such as text."""
    kind = text_at(part, "type")
    if kind == "tool-call":
        _read_call(part, text_at(part, "toolName"), reading)
    elif kind == "tool-result":
        _read_result(part, text_at(part, "toolName"), *_output_of(part), reading)
    elif kind == "tool-approval-request":
        reading.expect(id_key(part.get("approvalId")))
    elif kind == "tool-approval-response":
        verdict = "approved" if part.get("approved") is True else _DENIED
        text = lines(verdict, text_at(part, "reason"))
        reading.verdict(id_key(part.get("approvalId")), text)
    elif _is_opaque(part):
        reading.think("")
    else:
        return False
    return True


def read_ui_message(message: JsonObject, reading: Reading) -> str | None:
    role, parts = text_at(message, "role"), objects_at(message, "parts")
    if role not in ("user", "assistant", "system") or not any(text_at(p, "type") for p in parts):
        return None
    for part in message["parts"]:
        if not (isinstance(part, dict) and _read_ui_part(part, reading)):
            unknown.read(part, reading)
    if reading.is_empty:
        # Version 4 has the text here as well.
        reading.say(text_at(message, "content"))
    return role


def _read_ui_part(part: JsonObject, reading: Reading) -> bool:
    kind = text_at(part, "type")
    if kind == "text" and isinstance(part.get("text"), str):
        reading.say(part["text"])
    elif kind == "reasoning" or _is_opaque(part):
        reading.think(text_at(part, "text", "reasoning"))
    elif is_media(part):
        reading.attach(media_in(part), text_at(part, "filename"))
    elif kind == "tool-invocation" and isinstance(part.get("toolInvocation"), dict):
        _read_invocation(part["toolInvocation"], "", reading)
    elif (kind == "dynamic-tool" or kind.startswith("tool-")) and "toolCallId" in part:
        _read_invocation(part, kind.removeprefix("tool-"), reading)
    elif kind in ("source", "source-url", "source-document"):
        reading.hosted_result("", unknown.text_in(part))
    elif kind.startswith("data-"):
        # The app's own data, which nobody said.
        reading.hosted_result("", render_value(part.get("data")))
    else:
        return kind == "step-start"
    return True


def _is_opaque(part: JsonObject) -> bool:
    """Whether only the model that wrote it can read it."""
    kind = text_at(part, "type")
    return kind in ("redacted-reasoning", "reasoning-file") or (kind == "custom" and "kind" in part)


def _read_invocation(part: JsonObject, name: str, reading: Reading) -> None:
    """A call, with its result once there is one."""
    name, state = text_at(part, "toolName") or name, text_at(part, "state")
    _read_call(part, name, reading)
    if state in ("output-available", "result"):
        output = result_parts(part.get("output", part.get("result")))
        _read_result(part, name, output, False, reading)
    elif state in ("output-error", "output-denied"):
        _read_result(part, name, [Text(text_at(part, "errorText") or _DENIED)], True, reading)


def _read_call(part: JsonObject, name: str, reading: Reading) -> None:
    call_id, arguments = text_at(part, "toolCallId"), part.get("input", part.get("args"))
    if part.get("providerExecuted") is True:
        reading.hosted_call(name, arguments, id_key(call_id))
    else:
        reading.call(call_id, name, arguments)


def _read_result(
    part: JsonObject, name: str, content: list[Text | Image], failed: bool, reading: Reading
) -> None:
    call_id = text_at(part, "toolCallId")
    # In a ModelMessage, only the provider's own tools have a result in the model's message. It
    # may come a step after its call.
    is_hosted = part.get("type") == "tool-result" and reading.is_assistant
    if is_hosted or part.get("providerExecuted") is True:
        reading.hosted_result(id_key(call_id), text_of_parts(content))
    else:
        reading.result(call_id, name, content, is_error=failed)


def _output_of(part: JsonObject) -> tuple[list[Text | Image], bool]:
    """The content, and whether the tool failed."""
    output: Any = part.get("output", part.get("result"))
    kind = text_at(output, "type") if isinstance(output, dict) and "output" in part else ""
    if kind == "content":
        return [result_part(item) for item in objects_at(output, "value")], False
    if kind == "execution-denied":
        return [Text(lines(_DENIED, text_at(output, "reason")))], True
    if kind in ("text", "json", "error-text", "error-json") and "value" in output:
        return [Text(render_value(output["value"]))], kind.startswith("error")
    return result_parts(output), part.get("isError") is True
