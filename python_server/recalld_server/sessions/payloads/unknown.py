"""What no reader understands. Its text is still found, and the caller is warned."""

import re

from recalld_server.sessions.payloads.facts import Reading
from recalld_server.sessions.payloads.rendering import MAX_DEPTH, JsonObject, lines, text_at

NO_KNOWN_SHAPE = "has no known shape"
UNKNOWN_PART = "has a part that is not understood"

# Fields that describe a message, rather than say something.
_LABEL = re.compile(
    r"(?i:type|kind|role|id|lc|object|model|status|state|timestamp|signature|encrypted_content)"
    r"|\w*(?:_(?:id|type|kind|signature|at)|Id|Type|Signature|At)"
)
_REASONING = re.compile(r"reasoning|thinking|thought", re.IGNORECASE)
_TOOL_OUTPUT = re.compile(
    r"^(?:tool|function)$|result|observation|(?:tool|function|call).?(?:output|response|return)",
    re.IGNORECASE,
)


def read(value: object, reading: Reading, problem: str = UNKNOWN_PART) -> None:
    reading.problem = reading.problem or problem
    _read(value, reading, MAX_DEPTH, output=False)


def text_in(value: object) -> str:
    reading = Reading()
    _read(value, reading, MAX_DEPTH, output=False)
    facts = reading.facts("")
    return lines(facts.content, facts.tool_output)


def _read(value: object, reading: Reading, depth: int, *, output: bool) -> None:
    """Goes by the names of types and fields to leave reasoning out, and tools' output apart."""
    if isinstance(value, str):
        if output:
            reading.hosted_result("", value)
        else:
            reading.say(value)
    elif depth and isinstance(value, list):
        for item in value:
            _read(item, reading, depth - 1, output=output)
    elif depth and isinstance(value, dict) and not _is_reasoning(value):
        output = output or any(_TOOL_OUTPUT.search(kind) for kind in _kinds(value))
        for key, item in value.items():
            if not (_REASONING.search(key) or (isinstance(item, str) and _LABEL.fullmatch(key))):
                _read(item, reading, depth - 1, output=output or bool(_TOOL_OUTPUT.search(key)))


def _is_reasoning(value: JsonObject) -> bool:
    return value.get("thought") is True or any(map(_REASONING.search, _kinds(value)))


def _kinds(value: JsonObject) -> list[str]:
    return [text_at(value, key) for key in ("type", "kind", "part_kind", "content_type", "role")]
