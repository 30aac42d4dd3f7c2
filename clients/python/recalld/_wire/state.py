"""State, to and from protobuf. Each value travels as JSON text, so integers stay exact."""

import json
from collections.abc import Mapping
from typing import Any, TypeAlias

from recalld._models.state import DELETE, State
from recalld._wire.json_values import payload_text
from recalld._wire.values import build, invalid
from recalld.errors import InvalidArgumentError
from recalld.v1 import persistent_memory_pb2 as pb

Changes: TypeAlias = Mapping[str, Any] | None


def to_state_update(app: Changes, user: Changes, session: Changes) -> pb.StateUpdate | None:
    if app is None and user is None and session is None:
        return None
    return pb.StateUpdate(
        app=_to_change("app_state", app),
        user=_to_change("user_state", user),
        session=_to_change("session_state", session),
    )


def _to_change(field: str, changes: Changes) -> pb.StateChange | None:
    if changes is not None and not isinstance(changes, Mapping):
        raise invalid(field, "must be a dict", changes)
    if not changes:
        return None
    for key in changes:
        if not isinstance(key, str):
            raise invalid(field, "keys must be strings", [key])
    return build(
        pb.StateChange,
        set_json={k: _to_json(f"{field}[{k!a}]", v) for k, v in changes.items() if v is not DELETE},
        delete_keys=[key for key, value in changes.items() if value is DELETE],
    )


def _to_json(field: str, value: Any) -> str:
    try:
        return payload_text(value, "") or "null"
    except InvalidArgumentError as error:
        raise invalid(field, error.message.removeprefix("payload ")) from None


def from_state(reply: pb.GetStateResponse) -> State:
    states = (reply.app_json, reply.user_json, reply.session_json)
    return State(*({key: json.loads(state[key]) for key in sorted(state)} for state in states))
