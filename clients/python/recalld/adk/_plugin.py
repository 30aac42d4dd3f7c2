"""The plugin that keeps a model's input within a budget.

ADK decides what each agent may see: it hides other branches and rewound events, and rewords what
other agents said. So the plugin shortens ADK's own contents. The server's prompt says how many
turns to keep, and gives the summaries, the recalled part and the excerpts of long results.
"""

import json
from collections.abc import Sequence
from itertools import takewhile
from typing import Unpack

from google.adk.agents.callback_context import CallbackContext
from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.plugins import BasePlugin
from google.genai import types

from recalld._async_client import AsyncClient
from recalld._client import Client
from recalld._context import (
    ContextOptions,
    Json,
    StoredSession,
    after_last,
    check_budget,
    pinned_part,
    recalled_part,
)
from recalld._estimates import message_tokens
from recalld._integration import Bridge
from recalld._models.sessions import Entry
from recalld.adk._events import time_of
from recalld.adk._fitting import cost, fit, has_results, with_short_result

_Contents = list[types.Content]
# How ADK starts a content that quotes another agent.
_OTHER_AGENT = "For context:"


class RecalldPlugin(BasePlugin):
    """Gives each model call the history that fits a budget, and what is relevant from memory.

    Pass it as `App(plugins=[...])`. It changes nothing that is stored.
    """

    def __init__(
        self, client: Client | AsyncClient, *, max_tokens: int, **options: Unpack[ContextOptions]
    ) -> None:
        """Nothing is sent until the first model call.

        Args:
            client: Either client. It stays yours to close.
            max_tokens: The budget for the instructions and the contents of one model call.
            options: Arguments of `assemble_context`, such as `store_id` and `time_zone`.
        """
        super().__init__(name="recalld")
        check_budget(max_tokens, options)
        self._bridge = Bridge(client)
        self._max_tokens = max_tokens
        self._options = options

    async def before_model_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest
    ) -> None:
        """Replaces the request's contents, and adds pinned memories to its instructions."""
        session, system = callback_context.session, llm_request.config.system_instruction
        instructions = system if isinstance(system, str) else ""
        stored = StoredSession(self._bridge.tenant, session.id, session.user_id, session.app_name)
        query = _text(callback_context.user_content)
        assembled = await self._bridge.run_async(
            stored.assemble(
                "gemini", self._max_tokens, self._options, instructions=instructions, query=query
            )
        )
        prompt = json.loads(assembled.prompt_json)
        if any(part.memory.pinned for part in assembled.memories):
            shown = prompt["systemInstruction"]["parts"][0]["text"]
            llm_request.append_instructions([pinned_part(shown, instructions)])
            instructions = shown
        parts: list[Json] = [part for own in prompt["contents"] for part in own["parts"]]
        texts = [part.get("text", "") for part in parts]

        asked = {_said(own.content) for own in session.events if own.author == "user"}
        leading, notes, trailing, contents = _take_additions(llm_request.contents, asked)
        starts = [place for place, own in enumerate(contents) if _starts_turn(own, asked)]
        turns = _count_turns(assembled.history, session.events)
        first = starts[-turns] if 0 < turns < len(starts) else 0
        has_summary = first > 0 and texts[0].startswith("<earlier_conversation>")
        question = starts[-1] if turns and starts else first
        earlier, newest = fit(
            _with_excerpts(contents[first:], parts, session.events, question - first),
            [start - first for start in starts if start >= first],
            summary=texts[0] if has_summary else "",
            recalled=next(filter(None, map(recalled_part, reversed(texts))), ""),
            reserved=message_tokens([instructions]) + cost([*leading, *notes, *trailing]),
            max_tokens=self._max_tokens,
        )
        llm_request.contents = [*leading, *earlier, *notes, *newest, *trailing]


def _count_turns(history: Sequence[Entry], events: list[Event]) -> int:
    """0 if another session service keeps the session: recalld has at most an older copy then."""
    asked = [
        time_of(own) for own in events if own.author == "user" and _said(own.content) is not None
    ]
    times = [own.timestamp for own in history if own.role == "user" and not own.effective_role]
    return len(times) if asked and asked[-1] in times else 0


def _take_additions(
    contents: _Contents, asked: set[str | None]
) -> tuple[_Contents, _Contents, _Contents, _Contents]:
    """What ADK added at the start, before the question and after the last result, and the rest.

    It puts instructions and preloaded memories there, which must stay whatever else is left out.
    """

    def is_added(content: types.Content) -> bool:
        said = _said(content)
        return said is not None and said not in asked and not said.startswith(_OTHER_AGENT)

    if not (question := after_last(contents, lambda own: _starts_turn(own, asked))):
        return [], [], [], contents
    start = len(list(takewhile(is_added, contents)))
    notes = max(after_last(contents[: question - 1], lambda own: not is_added(own)), start)
    end = after_last(contents, lambda own: not is_added(own))
    end = end if has_results(contents[end - 1]) else len(contents)
    rest = contents[start:notes] + contents[question - 1 : end]
    return contents[:start], contents[notes : question - 1], contents[end:], rest


def _text(content: types.Content | None) -> str:
    return "\n".join(part.text for part in (content and content.parts) or () if part.text)


def _said(content: types.Content | None) -> str | None:
    """None for what can't be a user's message."""
    if not (content and content.parts) or has_results(content):
        return None
    return _text(content) if content.role != "model" else None


def _starts_turn(content: types.Content, asked: set[str | None]) -> bool:
    """ADK puts other agents' words and its own notes in user contents too."""
    return (said := _said(content)) is not None and said in asked


def _with_excerpts(
    contents: list[types.Content], shown: list[Json], events: list[Event], earlier: int
) -> list[types.Content]:
    """Puts each result as the prompt shows it. Contents lack ADK's ids, so events link the two.

    In the first `earlier` contents, a result that the prompt has left out is cut short.
    """
    by_id = {own.get("id"): own for part in shown if (own := part.get("functionResponse"))}
    whole = [own.get("response") for part in shown if (own := part.get("functionResponse"))]
    excerpts = {
        _key(result): by_id[result.id].get("response")
        for event in events
        for result in event.get_function_responses()
        if result.id and result.id in by_id
    }

    def shortened(part: types.Part, place: int) -> types.Part:
        if not (result := part.function_response):
            return part
        if not (excerpt := excerpts.get(_key(result))):
            is_left_out = place < earlier and result.response not in whole
            return with_short_result(part) if is_left_out else part
        result = result.model_copy(update={"response": excerpt})
        return part.model_copy(update={"function_response": result})

    return [
        own.model_copy(update={"parts": [shortened(part, place) for part in own.parts or ()]})
        for place, own in enumerate(contents)
    ]


def _key(result: types.FunctionResponse) -> tuple[str | None, str]:
    return result.name, repr(result.response)
