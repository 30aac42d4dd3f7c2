"""Pydantic AI's messages, from a prompt and from stored entries."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import (
    BaseToolReturnPart,
    BinaryContent,
    ImageUrl,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)

from recalld._chat_prompt import ChatPrompt, calls_of
from recalld._context import Json, after_last, payload_of, text_of
from recalld._models.sessions import Entry
from recalld._resent import Said


def from_prompt(
    prompt: ChatPrompt, given: Sequence[ModelMessage], systems: list[SystemPromptPart]
) -> list[ModelMessage]:
    pinned = [SystemPromptPart(prompt.pinned)] if prompt.pinned else []
    messages: list[ModelMessage] = [ModelRequest([*systems, *pinned])]
    for message in [*_from_chat(prompt.earlier), *_newest_turn(prompt, given)]:
        if isinstance(message, ModelRequest) and isinstance(last := messages[-1], ModelRequest):
            messages[-1] = replace(message, parts=[*last.parts, *message.parts])
        else:
            messages.append(message)
    return messages if messages[0].parts else messages[1:]


def has_image_urls(messages: list[ModelMessage]) -> bool:
    return any(map(_image_urls, _contents(messages)))


def restore_image_urls(messages: list[ModelMessage], entries: Sequence[Entry]) -> None:
    """A prompt has only an image's URL, and some models refuse one whose type is unknown."""
    stored = _contents(from_entries(entries))
    originals = {image.url: image for own in stored for image in _image_urls(own)}
    for content in filter(_image_urls, _contents(messages)):
        content[:] = [
            originals.get(own.url, own) if isinstance(own, ImageUrl) else own for own in content
        ]


def _contents(messages: list[ModelMessage]) -> list[list[Any]]:
    parts = (part for message in messages for part in message.parts)
    contents = (p.content for p in parts if isinstance(p, UserPromptPart | BaseToolReturnPart))
    return [own if isinstance(own, list) else [own] for own in contents]


def _image_urls(content: list[Any]) -> list[ImageUrl]:
    return [own for own in content if isinstance(own, ImageUrl)]


def said_in(messages: Sequence[ModelMessage]) -> list[Said]:
    """Calls and results are told apart by their ids."""
    said = []
    for message in messages:
        if asked := [own.content for own in message.parts if isinstance(own, UserPromptPart)]:
            items = [item for own in asked for item in ([own] if isinstance(own, str) else own)]
            said.append(Said(True, "".join(own for own in items if isinstance(own, str))))
        else:
            ids = "".join(getattr(own, "tool_call_id", "") for own in message.parts)
            text = message.text if isinstance(message, ModelResponse) else ""
            said.append(Said(False, text or (ids and message.kind + ids)))
    return said


def from_entries(entries: Sequence[Entry]) -> list[ModelMessage]:
    messages: list[ModelMessage] = []
    for entry in entries:
        if (payload := payload_of(entry)).get("kind") in ("request", "response"):
            messages += ModelMessagesTypeAdapter.validate_python([payload])
        else:
            messages.append(_from_other(entry, payload.get("parts", []) if entry.redacted else []))
    return messages


def _from_other(entry: Entry, parts: list[Json]) -> ModelMessage:
    """Another client's message, or a redacted one, which keeps its calls as Gemini's parts."""
    calls = [part["functionCall"] for part in parts if "functionCall" in part]
    results = [part["functionResponse"] for part in parts if "functionResponse" in part]
    if entry.role == "assistant":
        made: list[TextPart | ToolCallPart] = [
            ToolCallPart(call["name"], {}, call.get("id", "")) for call in calls
        ]
        return ModelResponse(made or [TextPart(entry.content)], timestamp=entry.timestamp)
    returned: list[UserPromptPart | ToolReturnPart] = [
        ToolReturnPart(own["name"], entry.content, own.get("id", ""), timestamp=entry.timestamp)
        for own in results
    ]
    return ModelRequest(returned or [UserPromptPart(entry.content, timestamp=entry.timestamp)])


def _newest_turn(prompt: ChatPrompt, given: Sequence[ModelMessage]) -> list[ModelMessage]:
    (question,), steps = _from_chat([prompt.question]), _from_chat(prompt.steps)
    if not (place := after_last(given, _is_question)):
        return [question, *steps]
    if isinstance(asked := given[place - 1], ModelRequest) and not prompt.question_is_cut:
        # The results that came with the question are in the earlier part of the prompt.
        parts = [
            part
            for part in asked.parts
            if not (isinstance(part, SystemPromptPart) or getattr(part, "tool_name", None))
        ]
        recalled = [UserPromptPart(prompt.recalled)] if prompt.recalled else []
        question = replace(asked, parts=[*recalled, *parts])
    calling = [own for own in given[place:] if isinstance(own, ModelResponse) and own.tool_calls]
    if prompt.has_whole_steps(sum(len(own.tool_calls) for own in calling)):
        return [question, *map(_without_system, given[place:])]
    ids: dict[str, str] = {}
    for place, shown in enumerate(steps):
        if isinstance(shown, ModelRequest):
            if isinstance(result := shown.parts[0], ToolReturnPart):
                result.tool_call_id = ids.get(result.tool_call_id, result.tool_call_id)
        elif same := [own for own in calling if _calls(own) == _calls(shown)]:
            calling.remove(same[0])
            steps[place] = same[0]
            # The server renames an id that a provider might refuse, or that came before.
            pairs = zip(shown.tool_calls, same[0].tool_calls, strict=True)
            ids |= {renamed.tool_call_id: call.tool_call_id for renamed, call in pairs}
    return [question, *steps, *(own for own in given[-1:] if own.state == "suspended")]


def _is_question(message: ModelMessage) -> bool:
    return any(isinstance(part, UserPromptPart) for part in message.parts)


def _without_system(message: ModelMessage) -> ModelMessage:
    if isinstance(message, ModelResponse):
        return message
    return replace(message, parts=[p for p in message.parts if not isinstance(p, SystemPromptPart)])


def _calls(response: ModelResponse) -> list[tuple[str, Json]]:
    return [(call.tool_name, call.args_as_dict()) for call in response.tool_calls]


def _from_chat(messages: list[Json]) -> list[ModelMessage]:
    converted: list[ModelMessage] = []
    names: dict[str, str] = {}
    for message in messages:
        text, content = text_of(message), message.get("content")
        if message["role"] == "assistant":
            calls = [ToolCallPart(name, args, id) for id, name, args in calls_of(message)]
            names |= {call.tool_call_id: call.tool_name for call in calls}
            converted.append(ModelResponse([*([TextPart(text)] if text else []), *calls]))
        elif message["role"] == "tool":
            call_id = message["tool_call_id"]
            converted.append(ModelRequest([ToolReturnPart(names[call_id], text, call_id)]))
        else:
            said = list(map(_user_content, content)) if isinstance(content, list) else text
            converted.append(ModelRequest([UserPromptPart(said)]))
    return converted


def _user_content(part: Json) -> UserContent:
    if part["type"] != "image_url":
        return str(part.get("text", "[file]"))
    url: str = part["image_url"]["url"]
    return BinaryContent.from_data_uri(url) if url.startswith("data:") else ImageUrl(url)
