"""The state of an app, of a user in an app, and of a session."""

from collections.abc import Mapping
from typing import Any

from recalld._models.state import State
from recalld._operations.tenant import Tenant
from recalld._transport.calls import Call
from recalld._wire.state import from_state, to_state_update
from recalld._wire.values import build, request_id_or_new
from recalld.v1 import persistent_memory_pb2 as pb


def get_state(
    tenant: Tenant, /, session_id: str = "", *, user_id: str = "", app_name: str = ""
) -> Call[State]:
    """Reads the app's state, and those of the user and the session if they are named."""
    request = pb.GetStateRequest(session=tenant.session(app_name, user_id, session_id))
    return Call(request, from_state)


def update_state(
    tenant: Tenant,
    /,
    session_id: str = "",
    *,
    user_id: str = "",
    app_name: str = "",
    app_state: Mapping[str, Any] | None = None,
    user_state: Mapping[str, Any] | None = None,
    session_state: Mapping[str, Any] | None = None,
    request_id: str = "",
) -> Call[None]:
    """Changes up to three states atomically. Keys that are not named stay as they are.

    A key's value is any JSON value, None included, or `recalld.DELETE` to delete the key.

    Args:
        app_state: Shared by all users of the app.
        user_state: Shared by the user's sessions in the app.
        session_state: The session's own. It makes the session if that is new.
    """
    request = build(
        pb.UpdateStateRequest,
        session=tenant.session(app_name, user_id, session_id),
        state_update=to_state_update(app_state, user_state, session_state),
        request_id=request_id_or_new(request_id),
    )
    return Call(request, lambda _: None)
