"""The official SDKs, each with its own way to ask, to show an image and to return a result."""

import base64
import json
from collections.abc import Iterator

import anthropic
import openai
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from google import genai
from google.genai import types
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import TypeAdapter

from tests.sdk.clients import PNG

IMAGE = PNG + b"\xfb\xff\xfe" * 3
IMAGE_BASE64 = base64.b64encode(IMAGE).decode()
IMAGE_URL = f"data:image/png;base64,{IMAGE_BASE64}"


class _TypedRequest:
    def validate(self, prompt):
        """Validation drops unknown keys, so the comparison finds them."""
        request = {"model": "fake", **dict(self.required), **prompt}
        assert _expanded(self.adapter.validate_python(request)) == request


def _expanded(value):
    """pydantic checks an `Iterable` only as it is read."""
    if isinstance(value, dict):
        return {key: _expanded(item) for key, item in value.items()}
    return list(map(_expanded, value)) if isinstance(value, (list, Iterator)) else value


class OpenAIChat(_TypedRequest):
    format = "openai_chat"
    adapter = TypeAdapter(CompletionCreateParamsNonStreaming)
    required = ()

    def __init__(self, url):
        self.sdk = openai.OpenAI(base_url=url, api_key="fake")

    def call(self, prompt):
        return self.sdk.chat.completions.create(model="fake", **prompt)

    def inner(self, response):
        return response.choices[0].message

    def photo(self, text):
        image = {"type": "image_url", "image_url": {"url": IMAGE_URL}}
        return {"role": "user", "content": [{"type": "text", "text": text}, image]}

    def result(self, response, text):
        [call] = self.inner(response).tool_calls
        return {"role": "tool", "tool_call_id": call.id, "content": text}


class OpenAIResponses(OpenAIChat):
    format = "openai_responses"
    adapter = TypeAdapter(ResponseCreateParamsNonStreaming)

    def call(self, prompt):
        return self.sdk.responses.create(model="fake", **prompt)

    def inner(self, response):
        return response.output

    def photo(self, text):
        image = {"type": "input_image", "image_url": IMAGE_URL, "detail": "auto"}
        return {"role": "user", "content": [{"type": "input_text", "text": text}, image]}

    def result(self, response, text):
        call_id = response.output[-1].call_id
        return {"type": "function_call_output", "call_id": call_id, "output": text}


class Anthropic(_TypedRequest):
    format = "anthropic"
    adapter = TypeAdapter(MessageCreateParamsNonStreaming)
    required = (("max_tokens", 100),)

    def __init__(self, url):
        self.sdk = anthropic.Anthropic(base_url=url, api_key="fake")

    def call(self, prompt):
        return self.sdk.messages.create(model="fake", max_tokens=100, **prompt)

    def inner(self, response):
        return {"role": "assistant", "content": response.content}

    def photo(self, text):
        source = {"type": "base64", "media_type": "image/png", "data": IMAGE_BASE64}
        image = {"type": "image", "source": source}
        return {"role": "user", "content": [{"type": "text", "text": text}, image]}

    def result(self, response, text):
        block = {"type": "tool_result", "tool_use_id": response.content[-1].id, "content": text}
        return {"role": "user", "content": [block]}


class Gemini:
    format = "gemini"

    def __init__(self, url):
        self.sdk = genai.Client(vertexai=False, api_key="fake", http_options={"base_url": url})

    def call(self, prompt):
        return self.sdk.models.generate_content(model="fake", **prompt)

    def inner(self, response):
        return response.candidates[0].content

    def photo(self, text):
        image = types.Part.from_bytes(data=IMAGE, mime_type="image/png")
        return types.Content(role="user", parts=[types.Part(text=text), image])

    def result(self, response, text):
        part = types.Part.from_function_response(name="weather", response={"output": text})
        return types.Content(role="user", parts=[part])

    def validate(self, prompt):
        """These models refuse unknown keys."""
        assert prompt.keys() == {"contents", "config"}
        types.GenerateContentConfig.model_validate(prompt["config"])
        for content in prompt["contents"]:
            types.Content.model_validate_json(json.dumps(content))


PROVIDERS = [OpenAIChat, OpenAIResponses, Anthropic, Gemini]
