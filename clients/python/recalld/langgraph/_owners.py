"""Which user's scope holds a namespace."""

from collections.abc import Sequence

from recalld._wire.values import invalid

_USER = "{user_id}"


class Owners:
    """The first pattern that a namespace starts with names its user. Otherwise it is `default`."""

    def __init__(self, patterns: Sequence[Sequence[str]], default: str) -> None:
        for pattern in patterns:
            is_labels = not isinstance(pattern, str) and all(isinstance(s, str) for s in pattern)
            if not is_labels or list(pattern).count(_USER) != 1:
                example = f'[("memories", "{_USER}")]'
                raise invalid("user_namespaces", f"must be patterns such as {example}", [pattern])
        self._patterns = [tuple(pattern) for pattern in patterns]
        self.default = default

    def of(self, namespace: Sequence[str]) -> str:
        for pattern in self._patterns:
            if len(namespace) >= len(pattern) and _agrees(pattern, namespace):
                return namespace[pattern.index(_USER)]
        return self.default

    def under(self, prefix: Sequence[str], *, wildcards: bool = False) -> list[str] | None:
        """The users who may hold a namespace with this prefix. None if any user may."""
        users = []
        for pattern in self._patterns:
            if not _agrees(pattern, prefix, wildcards):
                continue
            place = pattern.index(_USER)
            if place >= len(prefix) or (wildcards and prefix[place] == "*"):
                return None
            users.append(prefix[place])
            if len(prefix) >= len(pattern) and _agrees(pattern, prefix):
                return list(dict.fromkeys(users))
        return list(dict.fromkeys([*users, self.default]))


def _agrees(pattern: Sequence[str], labels: Sequence[str], wildcards: bool = False) -> bool:
    pairs = zip(pattern, labels, strict=False)
    return all(own in (label, "*", _USER) or (wildcards and label == "*") for own, label in pairs)
