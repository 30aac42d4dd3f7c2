"""Content blocks. Frameworks pass on their providers' blocks, so any may be in any message."""

from recalld_server.sessions.payloads import (
    anthropic,
    bedrock,
    interactions,
    llama_factory,
    openai_responses,
    unknown,
    vercel,
)
from recalld_server.sessions.payloads.content import content_text, is_media, media_in, result_text
from recalld_server.sessions.payloads.facts import Reading, id_key, name_key
from recalld_server.sessions.payloads.parts import Text
from recalld_server.sessions.payloads.rendering import JsonObject, lines, marker, object_at, text_at

_TEXT_KINDS = ("text", "input_text", "output_text")
_ROLES_OF_STEPS = {"user_input": "user", "model_output": "assistant", "system_input": "system"}


def read_blocks(content: object, reading: Reading) -> None:
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, dict):
            if not _read_block(block, reading):
                unknown.read(block, reading)
        else:
            reading.say(content_text(block))


def read_item(item: JsonObject, reading: Reading) -> str | None:
    """An OpenAI Responses item other than a message, or a step of Gemini Interactions."""
    kind = text_at(item, "type")
    if kind in _ROLES_OF_STEPS:
        read_blocks(item.get("content"), reading)
        return _ROLES_OF_STEPS[kind]
    role = interactions.read_step(item, reading) or openai_responses.read_item(item, reading)
    reading.leads_next = kind in ("reasoning", "thought")
    return role


def _read_block(block: JsonObject, reading: Reading) -> bool:
    if block.get("type") == "non_standard":
        block = object_at(block, "value") or block
    return bool(
        _read_common(block, reading)
        or llama_factory.read_part(block, reading)
        or anthropic.read_block(block, reading)
        or _read_langchain(block, reading)
        or vercel.read_part(block, reading)
        or bedrock.read_block(block, reading)
        or interactions.read_step(block, reading)
        or openai_responses.read_item(block, reading)
    )


def _read_common(block: JsonObject, reading: Reading) -> bool:
    kind = text_at(block, "type")
    if kind in _TEXT_KINDS and isinstance(block.get("text"), str):
        reading.say(block["text"])
    elif kind == "refusal":
        reading.say(text_at(block, "refusal"))
    elif is_media(block) and text_at(block, "transcript"):
        reading.say(content_text(block))
    elif is_media(block):
        reading.attach(media_in(block), text_at(block, "filename"))
    elif kind == "document":
        reading.attach(Text(content_text(block)))
    elif kind == "reasoning" and (thoughts := text_at(block, "text", "reasoning")):
        reading.think(thoughts)
    else:
        return False
    return True


def _read_langchain(block: JsonObject, reading: Reading) -> bool:
    """LangChain's standard blocks."""
    kind, call_id, name = (text_at(block, key) for key in ("type", "id", "name"))
    if kind in ("tool_call", "tool_call_chunk", "invalid_tool_call"):
        reading.call(call_id, name, block.get("args"), [] if call_id else [name_key(name)])
    elif kind in ("server_tool_call", "server_tool_call_chunk"):
        reading.hosted_call(name, block.get("args"), id_key(call_id))
    elif kind == "server_tool_result":
        reading.hosted_result(id_key(block.get("tool_call_id")), result_text(block.get("output")))
    elif kind == "text-plain":
        reading.attach(Text(lines(marker("file", text_at(block, "title")), text_at(block, "text"))))
    else:
        return False
    return True
