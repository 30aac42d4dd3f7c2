"""Reading the reply of an OpenAI-compatible chat endpoint."""

import re
from typing import Any

_CUT_SHORT = ("length", "content_filter")
# Open reasoning models put their thoughts first, unless their server takes them out. Some
# have the opening tag in their prompt template.
_THOUGHTS = re.compile(r".*?</think>|\s*<think>.*", re.DOTALL)


class NoAnswerError(Exception):
    """The reply holds no whole answer. The message quotes nothing from it."""


def answer_text(reply: dict[str, Any]) -> str:
    match reply:
        case {"choices": [{"finish_reason": reason}, *_]} if reason in _CUT_SHORT:
            raise NoAnswerError(f"the answer was cut short ({reason})")
        case {"choices": [{"finish_reason": "error"}, *_]}:
            raise NoAnswerError("the provider failed while it answered")
        case {"choices": [{"message": {"refusal": str(refusal)}}, *_]} if refusal:
            raise NoAnswerError("the model refused")
        case {"choices": [{"message": {"content": str(text)}}, *_]}:
            return text
        case {"choices": [{"message": {"content": list(parts)}}, *_]}:
            parts = [part for part in parts if isinstance(part, dict)]
            texts = (p.get("text") for p in parts if p.get("type") not in ("thinking", "reasoning"))
            return "".join(text for text in texts if isinstance(text, str))
    raise NoAnswerError("the answer holds no text")


def without_thoughts(text: str) -> str:
    return text[thoughts.end() :] if (thoughts := _THOUGHTS.match(text)) else text
