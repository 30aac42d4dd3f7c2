"""One module for each format that `prompt_json` can have."""

from recalld.v1 import context_pb2 as api
from recalld_server.context.prompts.formats.anthropic import Anthropic
from recalld_server.context.prompts.formats.base import Format
from recalld_server.context.prompts.formats.gemini import Gemini
from recalld_server.context.prompts.formats.openai_chat import OpenAIChat
from recalld_server.context.prompts.formats.openai_responses import OpenAIResponses
from recalld_server.context.prompts.formats.vercel import Vercel

FORMATS: dict[int, Format] = {
    api.CONTEXT_FORMAT_OPENAI_CHAT: OpenAIChat(),
    api.CONTEXT_FORMAT_OPENAI_RESPONSES: OpenAIResponses(),
    api.CONTEXT_FORMAT_ANTHROPIC: Anthropic(),
    api.CONTEXT_FORMAT_GEMINI: Gemini(),
    api.CONTEXT_FORMAT_VERCEL: Vercel(),
}
