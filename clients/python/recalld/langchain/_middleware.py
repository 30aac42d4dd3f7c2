"""The middleware, and the messages that it hands to the model."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.config import get_config
from langgraph.runtime import Runtime

from recalld._async_client import AsyncClient
from recalld._chat_prompt import ChatPrompt, calls_of
from recalld._client import Client
from recalld._context import (
    ContextOptions,
    Json,
    StoredSession,
    after_last,
    check_budget,
    text_of,
)
from recalld._integration import Bridge
from recalld._transport.calls import Steps
from recalld._wire.values import invalid
from recalld.langchain._history import is_spoken, store_new


class RecalldMiddleware(AgentMiddleware[AgentState[Any], Any]):
    """Stores an agent's messages, and gives each model call a context within a budget.

    Pass it as `create_agent(middleware=[...])`. The session is the run's `thread_id`. The user is
    the `user_id` of the run's context, or else of its `configurable`.
    """

    def __init__(
        self,
        client: Client | AsyncClient,
        *,
        max_tokens: int,
        user_id: str = "",
        app_name: str = "",
        **options: Unpack[ContextOptions],
    ) -> None:
        """Nothing is sent until the first run.

        Args:
            client: Either client. It stays yours to close.
            max_tokens: The budget for the system prompt and the messages of one model call.
            user_id: For a run that names no user. Empty: the key's user, or else no user.
            app_name: Empty: the client's.
            options: Arguments of `assemble_context`, such as `store_id` and `time_zone`.
        """
        super().__init__()
        check_budget(max_tokens, options)
        self._bridge = Bridge(client)
        self._max_tokens = max_tokens
        self._user_id = user_id
        self._app_name = app_name
        self._options = options

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse]
    ) -> ModelResponse:
        """Stores the messages that are new, and calls the model with the budgeted ones."""
        return handler(self._bridge.run(self._budgeted(self._session(request.runtime), request)))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse]],
    ) -> ModelResponse:
        """As `wrap_model_call`."""
        steps = self._budgeted(self._session(request.runtime), request)
        return await handler(await self._bridge.run_async(steps))

    def after_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        """Stores the run's last messages."""
        self._bridge.run(store_new(self._session(runtime), state["messages"]))

    async def aafter_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        """As `after_agent`."""
        await self._bridge.run_async(store_new(self._session(runtime), state["messages"]))

    def _session(self, runtime: Runtime[Any]) -> StoredSession:
        configured, context = get_config().get("configurable", {}), runtime.context
        if (thread_id := configured.get("thread_id")) in (None, ""):
            example = '{"configurable": {"thread_id": "s1"}}'
            raise invalid("thread_id", f"is required: run the agent with the config {example}")
        is_dict = isinstance(context, Mapping)
        in_context = context.get("user_id") if is_dict else getattr(context, "user_id", None)
        users = (in_context, configured.get("user_id"), self._user_id)
        user_id = next((user for user in users if user not in (None, "")), "")
        return StoredSession(self._bridge.tenant, str(thread_id), str(user_id), self._app_name)

    def _budgeted(
        self, session: StoredSession, request: ModelRequest[Any]
    ) -> Steps[ModelRequest[Any]]:
        yield from store_new(session, request.state["messages"], for_model=True)
        given = [request.system_message, *request.messages]
        systems = [own for own in given if isinstance(own, SystemMessage)]
        instructions = "\n\n".join(own.text for own in systems)
        assembled = yield session.assemble(
            "openai_chat", self._max_tokens, self._options, instructions=instructions
        )
        prompt = ChatPrompt.of(assembled, instructions)
        spoken = list(filter(is_spoken, request.messages))
        messages = [*map(_from_chat, prompt.earlier), *_newest_turn(prompt, spoken)]
        return request.override(system_message=_system(systems, prompt.pinned), messages=messages)


def _system(given: list[SystemMessage], pinned: str) -> SystemMessage | None:
    """One message, since some providers take no more. Blocks keep their cache marks."""
    contents = [*(own.content for own in given), *filter(None, [pinned])]
    if all(isinstance(content, str) for content in contents):
        return SystemMessage("\n\n".join(map(str, contents))) if contents else None
    lists = ([{"type": "text", "text": own}] if isinstance(own, str) else own for own in contents)
    return SystemMessage([block for blocks in lists for block in blocks])


def _from_chat(message: Json) -> AnyMessage:
    if message["role"] == "user":
        return HumanMessage(message["content"])
    if message["role"] == "tool":
        return ToolMessage(text_of(message), tool_call_id=message["tool_call_id"])
    calls = [{"id": id, "name": name, "args": args} for id, name, args in calls_of(message)]
    return AIMessage(text_of(message), tool_calls=calls)


def _newest_turn(prompt: ChatPrompt, given: Sequence[AnyMessage]) -> list[AnyMessage]:
    question, steps = _from_chat(prompt.question), list(map(_from_chat, prompt.steps))
    if not (place := after_last(given, lambda own: isinstance(own, HumanMessage))):
        return [question, *steps]
    if not prompt.question_is_cut:
        question = _with_recalled(given[place - 1], prompt.recalled)
    originals = given[place:]
    calling = [own for own in originals if isinstance(own, AIMessage) and own.tool_calls]
    if prompt.has_whole_steps(sum(len(own.tool_calls) for own in calling)):
        return [question, *originals]
    ids: dict[str | None, str | None] = {}
    for place, shown in enumerate(steps):
        if isinstance(shown, ToolMessage):
            shown.tool_call_id = ids.get(shown.tool_call_id) or shown.tool_call_id
        elif isinstance(shown, AIMessage) and (
            same := [own for own in calling if _calls(own) == _calls(shown)]
        ):
            calling.remove(same[0])
            steps[place] = same[0]
            # The server renames an id that a provider might refuse, or that came before.
            pairs = zip(shown.tool_calls, same[0].tool_calls, strict=True)
            ids |= {renamed["id"]: call["id"] for renamed, call in pairs}
    return [question, *steps]


def _with_recalled(question: AnyMessage, recalled: str) -> AnyMessage:
    if not recalled:
        return question
    if isinstance(question.content, str):
        return question.model_copy(update={"content": f"{recalled}\n\n{question.content}"})
    blocks = [{"type": "text", "text": recalled}, *question.content]
    return question.model_copy(update={"content": blocks})


def _calls(message: AIMessage) -> list[tuple[str, Json]]:
    return [(call["name"], call["args"]) for call in message.tool_calls]
