"""Results that are kept, because a session's prompts read the same texts again."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Protocol, TypeVar

T = TypeVar("T")
_MOST_TEXTS = 2**15
# Estimates for a result that holds pieces of its text.
_BYTES_OF_RESULT, _BYTES_PER_CHAR = 500, 8
# A larger round is not kept, since it would push other sessions out of a cache.
_MOST_BYTES = 2 * 1024 * 1024


def by_hash(
    work: Callable[[str], T], keeps: Callable[[T], bool] = lambda _: True
) -> Callable[[str], T]:
    """For small results. It holds no text, so nothing that was erased stays in memory."""
    results: dict[tuple[int, int], T] = {}

    @wraps(work)
    def remembered(text: str) -> T:
        # Python hashes a text's bytes, which are the same for "ok" and for one wide character.
        if (known := results.get(name := (hash(text), len(text)))) is not None:
            return known
        if keeps(result := work(text)):
            if len(results) >= _MOST_TEXTS:
                results.clear()
            results[name] = result
        return result

    return remembered


class Apply(Protocol):
    """Calls a pure function: `operator.call`, or a Memo."""

    def __call__(self, work: Callable[..., T], /, *arguments: Any) -> T: ...


class Memo:
    """It holds texts, but only those of this round of calls and of the last."""

    def __init__(self) -> None:
        self.nbytes = 0
        self._results: dict[tuple[Hashable, ...], Any] = {}
        self._last: dict[tuple[Hashable, ...], Any] = {}

    def __call__(self, work: Callable[..., T], /, *arguments: Any) -> T:
        result: T | None = self._last.get(call := (work, *arguments))
        self._results[call] = result = work(*arguments) if result is None else result
        return result

    def end_round(self) -> None:
        self._last, self._results = self._results, {}
        chars = sum(len(own) for call in self._last for own in call if isinstance(own, str))
        self.nbytes = _BYTES_OF_RESULT * len(self._last) + _BYTES_PER_CHAR * chars
        if self.nbytes > _MOST_BYTES:
            self._last, self.nbytes = {}, 0
