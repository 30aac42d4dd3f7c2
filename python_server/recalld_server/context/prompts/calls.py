"""Pairs a prompt's tool results with their calls, and keeps the calls' ids apart."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from recalld.v1.common_pb2 import Entry
from recalld_server.context.prompts.formats.base import Json
from recalld_server.sessions.payloads.parts import Call, Result

_ID_KEYS = ("id", "call_id", "tool_call_id", "tool_use_id", "toolCallId")


@dataclass(slots=True)
class Output:
    result: Result
    entry: Entry
    native: Json | None


@dataclass(slots=True)
class OpenCalls:
    """A result answers the newest step that awaits it, and there the first call that does."""

    # By each way to name a call: the numbers of the steps, and the outputs of their calls.
    _steps: dict[str, list[tuple[int, deque[list[Output]]]]] = field(default_factory=dict)
    _newest: dict[str, list[Output]] = field(default_factory=dict)

    def add(self, call: Call, outputs: list[Output], step: int) -> None:
        for key in (f"id:{call.id}", f"name:{call.name}", f"step:{step}"):
            steps = self._steps.setdefault(key, [])
            if not steps or steps[-1][0] != step:
                steps.append((step, deque()))
            steps[-1][1].append(outputs)
            self._newest[key] = outputs

    def answer(self, output: Output, step: int) -> bool:
        """False if it has no call. One that names no call answers the step before it."""
        call_id, name = output.result.call_id, output.result.name
        exact = f"id:{call_id}" if call_id else f"name:{name}"
        keys = (exact, f"name:{name}" if call_id else f"step:{step}")
        if not (key := next((key for key in keys if key in self._newest), "")):
            return False
        # It names its call in another way than the call's own provider would.
        if key != exact:
            output.native = None
        self._outputs_for(key).append(output)
        return True

    def _outputs_for(self, key: str) -> list[Output]:
        steps = self._steps[key]
        while steps:
            if not (calls := steps[-1][1]):
                steps.pop()
            elif not (outputs := calls.popleft()):
                return outputs
        return self._newest[key]


def rename_calls(value: Any, new_ids: dict[str, str]) -> None:
    if isinstance(value, list):
        for item in value:
            rename_calls(item, new_ids)
    elif isinstance(value, dict):
        for key in value.keys() - {"input", "args", "response", "value"}:
            if key in _ID_KEYS and isinstance(value[key], str):
                value[key] = new_ids.get(value[key], value[key])
            else:
                rename_calls(value[key], new_ids)
