"""A Chat prompt taken apart, for the frameworks that have message classes of their own.

A Chat prompt has no place for other providers' reasoning or files, and a provider needs those back
within a turn. So an adapter uses its framework's own newest turn, unless the server cut it.
"""

import json
from dataclasses import dataclass

from recalld._context import Json, after_last, pinned_part, recalled_part, text_of
from recalld._models.sessions import AssembledContext


@dataclass(frozen=True)
class ChatPrompt:
    pinned: str
    earlier: list[Json]
    #: The newest user message. It starts with `recalled`.
    question: Json
    recalled: str
    question_is_cut: bool
    #: The calls and results that follow the question.
    steps: list[Json]
    steps_are_cut: bool

    @classmethod
    def of(cls, assembled: AssembledContext, instructions: str) -> "ChatPrompt":
        """Stored system messages are left out, since a framework gives its own at each call."""
        messages: list[Json] = assembled.prompt["messages"]
        has_pinned = any(part.memory.pinned for part in assembled.memories)
        pinned = pinned_part(messages[0]["content"], instructions) if has_pinned else ""
        messages = [own for own in messages if own["role"] not in ("system", "developer")]
        place, entries = after_last(messages, _is_question), assembled.history
        asked = after_last(entries, lambda own: own.role == "user" and not own.effective_role)
        return cls(
            pinned,
            messages[: place - 1],
            messages[place - 1],
            recalled_part(text_of(messages[place - 1])),
            bool(asked) and entries[asked - 1].truncated,
            messages[place:],
            any(entry.truncated for entry in entries[asked:]),
        )

    def has_whole_steps(self, call_count: int) -> bool:
        """Whether the steps hold that many calls, with nothing cut."""
        shown = sum(len(step.get("tool_calls", ())) for step in self.steps)
        return shown == call_count and not self.steps_are_cut


def _is_question(message: Json) -> bool:
    """A tool's images, and an output that answers no call, travel in user messages too."""
    text, has_parts = text_of(message), isinstance(message.get("content"), list)
    is_images = has_parts and text.startswith("The tool ") and " returned this:" in text
    return message["role"] == "user" and not (is_images or text.startswith("<tool_output>\n"))


def calls_of(message: Json) -> list[tuple[str, str, Json]]:
    """The id, name and arguments of each call."""
    calls = []
    for call in message.get("tool_calls", ()):
        made = call.get("function") or call["custom"]
        text = made.get("arguments", made.get("input"))
        try:
            arguments = json.loads(text)
        except ValueError:
            arguments = None
        is_object = isinstance(arguments, dict)
        calls.append((call["id"], made["name"], arguments if is_object else {"input": text}))
    return calls
