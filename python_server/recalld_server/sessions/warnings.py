"""The `warnings` of a reply to a write."""

from collections.abc import Iterable

_MAX_LISTED = 10


class Warnings:
    """Lists the first few and counts the rest, so that a reply stays small."""

    def __init__(self, warnings: Iterable[str] = ()) -> None:
        self._listed: list[str] = []
        self._more = 0
        for warning in warnings:
            self.add(warning)

    def add(self, warning: str) -> None:
        if warning and len(self._listed) < _MAX_LISTED:
            self._listed.append(warning)
        elif warning:
            self._more += 1

    def lines(self) -> list[str]:
        rest = [f"payloads not understood besides these: {self._more}"] if self._more else []
        return self._listed + rest
