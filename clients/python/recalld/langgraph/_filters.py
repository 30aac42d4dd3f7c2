"""LangGraph's filters: what they mean, and how much of them the server can apply.

Metadata can't hold every value, so it holds a small stand-in for each top-level field. Stand-ins
compare as their values do, except against huge numbers and, for order, very long text. The server
then gets a looser test, and `Filter.accepts` has the last word.
"""

import hashlib
import json
import operator
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from recalld._models.memories import Comparison, MemoryFilter
from recalld._wire.filters import is_logical_operator
from recalld._wire.json_values import payload_text
from recalld._wire.values import invalid

_COMPARISONS: dict[str, Comparison] = {
    "$eq": "==",
    "$ne": "!=",
    "$gt": ">",
    "$gte": ">=",
    "$lt": "<",
    "$lte": "<=",
}
_ORDERINGS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_KEPT_CHARS = 128
_EXACT_BELOW = 2**53
_MOST_CONDITIONS = 64


def digest(value: Any) -> str:
    """The same for equal JSON values only. It is stored, so it must never change."""
    text = json.dumps(_normalized(value), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _normalized(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _normalized(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_normalized(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def _stand_in(value: Any) -> Any:
    if isinstance(value, str):
        # UTF-8 bytes sort as code points do, and so do these escapes, which get rid of NUL.
        text = value[: _KEPT_CHARS + 1].encode("utf-8", "surrogatepass").decode("latin-1")
        text = text.replace("\1", "\1\2").replace("\0", "\1\1")
        return text if len(text) <= _KEPT_CHARS else text[:_KEPT_CHARS] + digest(value)
    if _is_number(value):
        return float(max(-sys.float_info.max, min(value, sys.float_info.max)))
    return [digest(value)] if isinstance(value, (dict, list)) else value


def stand_ins(value: Mapping[str, Any]) -> dict[str, Any]:
    return {_stand_in(key): _stand_in(field) for key, field in value.items()}


class _Test(NamedTuple):
    path: tuple[str, ...]
    comparison: Comparison
    operand: Any

    def accepts(self, value: Any) -> bool:
        for key in self.path:
            # "owner.plan" is the field of that name if there is one, and otherwise a nested field.
            for step in [key] if isinstance(value, dict) and key in value else key.split("."):
                if not isinstance(value, dict) or step not in value:
                    return False
                value = value[step]
        if self.comparison not in _ORDERINGS:
            return (digest(value) == digest(self.operand)) == (self.comparison == "==")
        alike = isinstance(value, str) if isinstance(self.operand, str) else _is_number(value)
        return alike and bool(_ORDERINGS[self.comparison](value, self.operand))

    def for_server(self) -> tuple[tuple[str, Comparison, Any] | None, bool]:
        """A condition that every accepted value meets, and whether only those meet it."""
        if len(self.path) > 1 or "." in self.path[0]:
            return None, False
        key, operand = _stand_in(self.path[0]), _stand_in(self.operand)
        if _is_number(operand) and abs(operand) >= _EXACT_BELOW:
            if self.comparison in ("==", "!="):
                return ((key, "==", operand) if self.comparison == "==" else None), False
            low = high = operand
        elif self.comparison in _ORDERINGS and len(str(operand)) > _KEPT_CHARS:
            low, high = operand[:_KEPT_CHARS], operand[:_KEPT_CHARS] + "g"  # Above any digest.
        else:
            return (key, self.comparison, operand), True
        return ((key, ">=", low) if self.comparison[0] == ">" else (key, "<=", high)), False


class _AnyOf(NamedTuple):
    alternatives: list["Filter"]

    def accepts(self, value: Any) -> bool:
        return any(alternative.accepts(value) for alternative in self.alternatives)


def _combined(operator: str, operands: Any) -> Iterator[_Test | _AnyOf]:
    if not (isinstance(operands, list) and operands and all(isinstance(f, dict) for f in operands)):
        raise invalid("filter", f"needs a list of filters under {operator}", [operands])
    if operator == "$or":
        yield _AnyOf([Filter(operand) for operand in operands])
    else:
        for operand in operands:
            yield from _tests((), operand)


def _tests(path: tuple[str, ...], wanted: Any) -> Iterator[_Test | _AnyOf]:
    if not isinstance(wanted, dict):
        yield _Test(path, "==", wanted)
        return
    for key, operand in wanted.items():
        if not path and key in ("$or", "$and"):
            yield from _combined(key, operand)
            continue
        compares = isinstance(operand, dict) and operand.keys() <= _COMPARISONS.keys()
        if not path and is_logical_operator(key, operand) and not compares:
            raise invalid("filter", "combines filters only by $or and $and", key)
        if not path or not key.startswith("$"):
            yield from _tests((*path, key), operand)
            continue
        if not (comparison := _COMPARISONS.get(key)):
            raise invalid("filter", f"compares by one of {' '.join(_COMPARISONS)}", key)
        if comparison in _ORDERINGS and not (isinstance(operand, str) or _is_number(operand)):
            raise invalid("filter", "orders only numbers and text", {key: operand})
        yield _Test(path, comparison, operand)


class Filter:
    """`where` and `any_of` go to the server. Unless `exact`, they pass more than `accepts`."""

    def __init__(self, given: Mapping[str, Any] | None) -> None:
        if given and not isinstance(given, Mapping):
            raise invalid("filter", "must be a dict", given)
        self._tests = list(_tests((), json.loads(payload_text(given or {}, ""))))
        translated = [test.for_server() for test in self._tests if isinstance(test, _Test)]
        self.where = [condition for condition, _ in translated if condition][:_MOST_CONDITIONS]
        self.exact = len(self.where) == len(translated) and all(exact for _, exact in translated)
        self.any_of: list[MemoryFilter] = []
        if choices := [test.alternatives for test in self._tests if isinstance(test, _AnyOf)]:
            self._add_alternatives(choices[0])
            self.exact = self.exact and len(choices) == 1

    def _add_alternatives(self, alternatives: list["Filter"]) -> None:
        """The server gets one level of them, and only if each has a condition that it can test."""
        sizes = [len(each.where) for each in alternatives]
        if all(sizes) and len(self.where) + sum(sizes) <= _MOST_CONDITIONS:
            self.any_of = [{"where": each.where} for each in alternatives]
        whole = all(each.exact and not each.any_of for each in alternatives)
        self.exact = self.exact and whole and bool(self.any_of)

    def accepts(self, value: Mapping[str, Any]) -> bool:
        return all(test.accepts(value) for test in self._tests)
