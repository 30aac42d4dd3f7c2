"""Gemini's Content: in camelCase from the REST API, and in snake_case with nulls from the SDK."""

from recalld_server.sessions.payloads import unknown
from recalld_server.sessions.payloads.content import image_from
from recalld_server.sessions.payloads.facts import Reading, id_key, name_key
from recalld_server.sessions.payloads.parts import Image, Text
from recalld_server.sessions.payloads.rendering import (
    JsonObject,
    marker,
    media_kind,
    object_at,
    objects_at,
    render_value,
    text_at,
)

# Without their underscores and in lower case, so that both spellings match.
_PART_FIELDS = frozenset(
    [
        "text",
        "thought",
        "thoughtsignature",
        "inlinedata",
        "filedata",
        "functioncall",
        "functionresponse",
        "toolcall",
        "toolresponse",
        "executablecode",
        "codeexecutionresult",
        "audiotranscription",
    ]
)


def read_content(content: JsonObject, reading: Reading) -> str | None:
    parts, role = content.get("parts"), text_at(content, "role")
    if content.get("content") or not (isinstance(parts, list) or role == "model"):
        return None
    known = False
    for part in parts if isinstance(parts, list) else []:
        if isinstance(part, dict) and _is_known(part):
            _read_part(part, reading)
            known = True
        elif isinstance(part, str):
            reading.say(part)
        elif unknown.text_in(part):
            unknown.read(part, reading)
    if role or not known:
        return role or None
    # The role is optional: Gemini takes "user", but only the model makes calls.
    return "model" if reading.facts("user").calls else "user"


def _is_known(part: JsonObject) -> bool:
    fields = (key.replace("_", "").lower() for key, value in part.items() if value is not None)
    return not _PART_FIELDS.isdisjoint(fields) and isinstance(part.get("text") or "", str)


def _read_part(part: JsonObject, reading: Reading) -> None:
    if part.get("thought") is True:
        reading.think(text_at(part, "text"))
    else:
        reading.say(text_at(part, "text"))
        reading.attach(*_media_in(part))
    if call := object_at(part, "functionCall", "function_call"):
        name = text_at(call, "name")
        reading.call(text_at(call, "id"), name, call.get("args"), [name_key(name)])
    if result := object_at(part, "functionResponse", "function_response"):
        media = [_media_in(attachment)[0] for attachment in objects_at(result, "parts")]
        reading.result(
            text_at(result, "id"),
            text_at(result, "name"),
            [Text(render_value(result.get("response"))), *media],
            is_error=bool(object_at(result, "response").get("error")),
        )
    _read_server_tools(part, reading)
    reading.say(text_at(object_at(part, "audioTranscription", "audio_transcription"), "text"))


def _read_server_tools(part: JsonObject, reading: Reading) -> None:
    if call := object_at(part, "toolCall", "tool_call"):
        name = text_at(call, "toolName", "tool_name", "toolType", "tool_type")
        reading.hosted_call(name, call.get("args"), id_key(call.get("id")))
    if result := object_at(part, "toolResponse", "tool_response"):
        reading.hosted_result(id_key(result.get("id")), render_value(result.get("response")))
    if code := object_at(part, "executableCode", "executable_code"):
        reading.hosted_call("code_execution", code.get("code"), id_key(code.get("id")))
    if result := object_at(part, "codeExecutionResult", "code_execution_result"):
        reading.hosted_result(id_key(result.get("id")), text_at(result, "output"))


def _media_in(part: JsonObject) -> tuple[Text | Image, str]:
    """The image or its marker, and the file's name."""
    media = object_at(part, "inlineData", "inline_data", "fileData", "file_data")
    if not media:
        return Text(""), ""
    media_type = text_at(media, "mimeType", "mime_type")
    kind, label = media_kind(media_type), text_at(media, "displayName", "display_name")
    source = text_at(media, "data", "fileUri", "file_uri")
    image = image_from(source, media_type) if kind == "image" else None
    return image or Text(marker(kind, label)), label
