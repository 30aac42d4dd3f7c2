"""Bedrock Converse's content blocks. Each is an object with one field, which names its kind."""

from recalld_server.sessions.payloads import unknown
from recalld_server.sessions.payloads.content import content_text, image_from
from recalld_server.sessions.payloads.facts import Reading, id_key, text_of_parts
from recalld_server.sessions.payloads.parts import Image, Text
from recalld_server.sessions.payloads.rendering import (
    JsonObject,
    lines,
    marker,
    object_at,
    objects_at,
    render_value,
    text_at,
)

_MEDIA = {"image": "image", "document": "file", "video": "video", "audio": "audio"}


def read_block(block: JsonObject, reading: Reading) -> bool:
    if "type" in block:
        return False
    block = object_at(block, "guardContent") or block
    if isinstance(block.get("text"), str):
        reading.say(block["text"])
    elif guarded := object_at(block, "text"):
        reading.say(text_at(guarded, "text"))
    elif call := object_at(block, "toolUse"):
        _read_call(call, reading)
    elif result := object_at(block, "toolResult"):
        _read_result(result, reading)
    elif thoughts := object_at(block, "reasoningContent"):
        reading.think(text_at(object_at(thoughts, "reasoningText"), "text"))
    elif cited := object_at(block, "citationsContent"):
        reading.say(content_text(cited.get("content")))
    elif found := object_at(block, "searchResult"):
        reading.hosted_result("", content_text(found))
    elif media := _media_in(block):
        reading.attach(media)
    else:
        return any(key in block for key in ("cachePoint", "toolAddition", "toolRemoval"))
    return True


def _read_call(call: JsonObject, reading: Reading) -> None:
    call_id, name = text_at(call, "toolUseId"), text_at(call, "name")
    if call.get("type") == "server_tool_use":
        reading.hosted_call(name, call.get("input"), id_key(call_id))
    else:
        reading.call(call_id, name, call.get("input"))


def _read_result(result: JsonObject, reading: Reading) -> None:
    call_id = text_at(result, "toolUseId")
    content = [_result_part(block) for block in objects_at(result, "content")]
    if reading.has_call(call_id):
        reading.hosted_result(id_key(call_id), text_of_parts(content))
    else:
        reading.result(call_id, "", content, is_error=result.get("status") == "error")


def _result_part(block: JsonObject) -> Text | Image:
    if "json" in block:
        return Text(render_value(block["json"]))
    return _media_in(block) or Text(text_at(block, "text") or unknown.text_in(block))


def _media_in(block: JsonObject) -> Text | Image | None:
    for field, kind in _MEDIA.items():
        if media := object_at(block, field):
            source, media_type = object_at(media, "source"), f"image/{text_at(media, 'format')}"
            if kind == "image" and (image := image_from(text_at(source, "bytes"), media_type)):
                return image
            body = lines(text_at(source, "text"), content_text(source.get("content")))
            return Text(lines(marker(kind, text_at(media, "name")), body))
    return None
