"""OpenAI Responses."""

from collections.abc import Sequence

from recalld_server.context.prompts.formats import base
from recalld_server.context.prompts.formats.base import Content, Format, Json, Native
from recalld_server.sessions.payloads import openai_responses as reader
from recalld_server.sessions.payloads.facts import Reading
from recalld_server.sessions.payloads.parts import Call, Result, Text

_INPUT_PARTS: dict[str, tuple[str, type]] = {
    "input_text": ("text", str),
    "input_image": ("type", str),
    "input_file": ("type", str),
}
_OUTPUT_PARTS: dict[str, tuple[str, type]] = {
    "output_text": ("text", str),
    "refusal": ("refusal", str),
}
_ROLES = {"user": "user", "assistant": "assistant", "system": "system", "developer": "system"}
_REQUIRED = {"reasoning": ("id",), "function_call": ("call_id", "name", "arguments")}
_MESSAGE_FIELDS = ("type", "id", "role", "content", "status", "phase")
# The SDKs add these to what the API sent.
_SDK_FIELDS = ("parsed", "parsed_arguments", "created_by")
_NULLABLE = ("encrypted_content", "outputs", "code", "result")


class OpenAIResponses(Format):
    def native(self, payload: Json) -> Native | None:
        if payload.get("object") == "response" and base.are_objects(payload.get("output")):
            items = [_item(item) for item in payload["output"]]
            if any(item is None or item.results for item in items):
                return None
            return Native("assistant", [own for item in items if item for own in item.messages])
        return _item(payload)

    def message(self, role: str, content: Content, calls: Sequence[Call] = ()) -> list[Json]:
        shows_images = role == "user" and base.has_images(content)
        said = _parts(content) if shows_images else base.plain_text(content)
        items: list[Json] = [{"role": role, "content": said}] if said else []
        return items + [
            {
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": base.arguments_text(call),
            }
            for call in calls
        ]

    def result(self, call: Call, result: Result) -> Json:
        shows_images = base.has_images(result.content)
        output = _parts(result.content) if shows_images else base.result_text(result)
        return {"type": "function_call_output", "call_id": call.id, "output": output}

    def put_first(self, message: Json, text: str) -> None:
        if isinstance(content := message["content"], str):
            message["content"] = f"{text}\n\n{content}"
        else:
            content.insert(0, {"type": "input_text", "text": text})

    def prompt(self, system: str, messages: list[Json]) -> Json:
        return ({"instructions": system} if system else {}) | {"input": messages}

    def takes_plain_result(self, message: Json) -> bool:
        return message.get("type") == "function_call" or "call_id" not in message

    def needs_next(self, message: Json) -> bool:
        return message.get("type") == "reasoning"


def _item(payload: Json) -> Native | None:
    item = _as_input(payload)
    if item.get("type", "message") == "message":
        return _message(item)
    if not (role := reader.read_item(item, Reading())):
        return None
    # Gemini's Interactions API has steps of the same types, with other fields.
    if not all(isinstance(item.get(key), str) for key in _REQUIRED.get(item["type"], ())):
        return None
    if item["type"] == "reasoning":
        item.setdefault("summary", [])
    if item["type"] == "function_call_output" and not _is_output(item.get("output")):
        return None
    if role == "tool":
        return Native("user", results=[item])
    return Native(_ROLES.get(role, "system"), [item])


def _is_output(output: object) -> bool:
    if isinstance(output, list):
        return base.are_objects(output) and base.have_fields(output, _INPUT_PARTS)
    return isinstance(output, str)


def _message(item: Json) -> Native | None:
    role, content = _ROLES.get(str(item.get("role"))), item.get("content")
    if not (role and content) or item.keys() & {"tool_calls", "function_call", "name"}:
        return None
    message = {key: value for key, value in item.items() if key in _MESSAGE_FIELDS}
    if isinstance(content, str):
        # Other providers' messages have ids too, which this one would refuse.
        if not str(message.get("id")).startswith("msg"):
            message.pop("id", None)
    elif base.are_objects(content) and base.have_fields(
        content, _OUTPUT_PARTS if role == "assistant" else _INPUT_PARTS
    ):
        message["content"] = list(map(_as_input, content))
    else:
        return None
    return Native(role, [message])


def _as_input(item: Json) -> Json:
    own = {key: value for key, value in item.items() if key not in _SDK_FIELDS}
    return base.without_nulls(own, allowed=_NULLABLE)


def _parts(content: Content) -> list[Json]:
    return [
        {"type": "input_text", "text": part.text}
        if isinstance(part, Text)
        else {"type": "input_image", "image_url": base.image_url(part), "detail": "auto"}
        for part in content
    ]
