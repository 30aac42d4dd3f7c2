"""OpenAI Chat Completions, with the reasoning that compatible servers add to it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from recalld_server.messages.codecs import base
from recalld_server.messages.codecs.base import NO_SIGNATURE, OPENAI_CHAT, PromptCodec, data_of
from recalld_server.messages.json_values import (
    given,
    native,
    object_at,
    objects_at,
    rest_of,
    text_at,
)
from recalld_server.messages.media import (
    PDF,
    is_common_image,
    type_of,
    url_of,
)
from recalld_server.messages.model import (
    Call,
    Image,
    Json,
    Media,
    Message,
    Native,
    Part,
    Reasoning,
    Result,
    Text,
    once_per_message,
)
from recalld_server.messages.reading import Reading, call, name_key
from recalld_server.messages.texts import as_text, marker, plain_text

_OWN_FIELDS = ("tool_calls", "function_call", "refusal", "reasoning_content", "reasoning")
_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")
_NEEDED_FIELD = "reasoning_content"
_OMITTED_REASONING = {_NEEDED_FIELD: "[omitted]"}
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_AUDIO_FORMATS = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3", "audio/mp3": "mp3"}


def wrote(message: Json) -> bool:
    kinds = (text_at(block, "type") for block in objects_at(message, "content"))
    return any(key in message for key in _OWN_FIELDS) or any(
        kind in ("image_url", "input_audio") for kind in kinds
    )


def read_start(message: Json, reading: Reading) -> object:
    """Reads what comes before the content, and returns the content."""
    content = message.get("content")
    name = reading.name if _NAME.fullmatch(reading.name) else ""
    role = "developer" if reading.role == "developer" else ""
    if fields := given(role=role, name=name, extra_content=object_at(message, "extra_content")):
        reading.native = native(OPENAI_CHAT, fields)
    thoughts = text_at(message, "reasoning_content", "reasoning", "thinking")
    fields = {key: message[key] for key in _REASONING_FIELDS if message.get(key) is not None}
    if thoughts or any(fields.values()) or (fields and message.get("tool_calls")):
        reading.add(Reasoning(thoughts, native(OPENAI_CHAT, fields) if fields else None))
    if reading.role == "assistant" and isinstance(content, str):
        thoughts, closed, reply = content.lstrip().partition("</think>")
        if closed and thoughts.startswith("<think>"):
            tagged = Native(OPENAI_CHAT, {"content": content.removesuffix(reply.lstrip())})
            reading.add(Reasoning(thoughts.removeprefix("<think>").strip(), tagged))
            return reply.lstrip()
    return content


def read_end(message: Json, reading: Reading) -> None:
    reading.say(text_at(message, "refusal"))
    if audio := object_at(message, "audio"):
        own = Native(OPENAI_CHAT, {"audio": {"id": audio["id"]}}) if text_at(audio, "id") else None
        reading.say(text_at(audio, "transcript") or marker("audio"), own)
    read_calls(message, reading)


def read_calls(message: Json, reading: Reading) -> None:
    for made in objects_at(message, "tool_calls"):
        tool = object_at(made, "function", "custom") or made
        arguments = tool.get("arguments", tool.get("input", tool.get("args")))
        rest = rest_of(made, "id", "function", "custom")
        is_own = tool is not made and made.get("type") in ("function", "custom")
        own = native(OPENAI_CHAT, rest) if is_own else None
        reading.add(call(text_at(made, "id"), text_at(tool, "name"), arguments, native=own))
    if legacy := object_at(message, "function_call"):
        name = text_at(legacy, "name")
        reading.add(call(text_at(legacy, "id"), name, legacy.get("arguments")), name_key(name))


class OpenAIChat(PromptCodec):
    provider = OPENAI_CHAT
    results_hold_images = False
    names_speakers = True

    def untie(self, part: Part) -> Part:
        data = data_of(part)
        if "audio" in data:
            return as_text(part)
        # Gemini's compatible API signs calls here.
        if "google" in object_at(data, "extra_content"):
            extra = {"extra_content": {"google": {"thought_signature": NO_SIGNATURE}}}
            return replace(part, native=Native(OPENAI_CHAT, data | extra))
        return part

    def mark_omitted(self, reasoning: Reasoning, call: Call) -> Call:
        """DeepSeek and Moonshot refuse a call of theirs that comes back without this field."""
        if _NEEDED_FIELD not in data_of(reasoning):
            return call
        return replace(call, native=Native(OPENAI_CHAT, data_of(call) | _OMITTED_REASONING))

    def _carries(self, media: Media, role: str) -> bool:
        is_file = media.data and type_of(media) in (PDF, *_AUDIO_FORMATS)
        return role == "user" and bool(
            is_common_image(media) or is_file or base.is_only_an_id(media)
        )

    def _write(self, system: str, messages: list[Message]) -> Json:
        written: list[Json] = [{"role": "system", "content": system}] if system else []
        for message in base.joined(messages, _is_one_step):
            written += _written(message)
        return {"messages": written}


@once_per_message
def _written(message: Message) -> list[Json]:
    written: list[Json] = []
    said: list[Part] = []
    for part in message.parts:
        if isinstance(part, Result) and not part.hosted:
            text = base.flagged_text(part)
            written.append({"role": "tool", "tool_call_id": part.call_id, "content": text})
        elif isinstance(part, Text | Call | Media) or data_of(part):
            said.append(part)
    if base.without_last_reasoning(said):
        role = "user" if message.role == "tool" else message.role
        fields = write_answer(said) if role == "assistant" else {"content": _content(said)}
        written.append({"role": role} | fields | data_of(message))
    return written


def _is_one_step(first: Message, second: Message) -> bool:
    """Only results may follow calls, so calls that were stored apart become one message.

    Chat's own calls came as a whole message, and the one before it may have been sent already.
    """
    return first.role == second.role == "assistant" and (
        any(isinstance(part, Call) for part in first.parts)
        or any(isinstance(part, Call) and not part.native for part in second.parts)
    )


def write_answer(parts: Sequence[Part]) -> Json:
    fields: Json = {}
    calls, said = [], []
    for part in parts:
        if isinstance(part, Call):
            calls.append(made := _call(part))
            if _NEEDED_FIELD in made:
                fields.setdefault(_NEEDED_FIELD, made.pop(_NEEDED_FIELD))
        elif isinstance(part, Reasoning) or "audio" in data_of(part):
            fields |= {key: _after(fields.get(key), own) for key, own in data_of(part).items()}
        else:
            said.append(part)
    content: object = list(map(_block, said))
    if base.is_plain(said):
        content = text_at(fields, "content") + plain_text(said) or None
    return fields | {"content": content} | given(tool_calls=calls)


def _after(earlier: object, reasoning: object) -> object:
    """Answers that become one message may each have reasoning."""
    if isinstance(earlier, list) and isinstance(reasoning, list):
        return earlier + reasoning
    if isinstance(earlier, str) and isinstance(reasoning, str):
        return "\n\n".join(filter(None, dict.fromkeys([earlier, reasoning])))
    return reasoning


def _call(made: Call) -> Json:
    data = {"id": made.id, "type": "function"} | data_of(made)
    if data["type"] == "custom":
        return data | {"custom": {"name": made.name, "input": made.arguments}}
    return data | {"function": {"name": made.name, "arguments": base.arguments_text(made)}}


def _content(parts: list[Part]) -> object:
    return base.paragraphs(parts) if base.is_plain(parts) else list(map(_block, parts))


def _block(part: Part) -> Json:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    if not isinstance(part, Media) or base.is_only_an_id(part):
        return data_of(part)
    if isinstance(part, Image):
        return {"type": "image_url", "image_url": {"url": url_of(part)} | data_of(part)}
    if encoding := _AUDIO_FORMATS.get(type_of(part)):
        return {"type": "input_audio", "input_audio": {"data": part.data, "format": encoding}}
    return {
        "type": "file",
        "file": {"filename": part.name or "file.pdf", "file_data": url_of(part)},
    }
