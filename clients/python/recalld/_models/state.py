"""The JSON values of an app, of a user in an app, and of a session."""

from dataclasses import dataclass
from enum import Enum
from typing import Any, Final


class _Marker(Enum):
    DELETE = "DELETE"


DELETE: Final = _Marker.DELETE
"""As the value of a top-level key in a change of state, it deletes that key."""


@dataclass(frozen=True, slots=True)
class State:
    """The three states that a session sees, read at one instant."""

    app: dict[str, Any]
    user: dict[str, Any]
    session: dict[str, Any]
