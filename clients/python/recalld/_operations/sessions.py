"""Writing and reading sessions."""

from recalld._models.sessions import (
    ClearResult,
    Entry,
    IngestResult,
    Messages,
    PushResult,
    SessionInfo,
    SessionStats,
    Turn,
)
from recalld._operations.resumable import TurnReader
from recalld._operations.tenant import PAGE_SIZE, Tenant
from recalld._transport.calls import Call, Pages, Reader
from recalld._wire.sessions import from_entry, logged_warnings, to_entries
from recalld._wire.values import build, copy_fields, request_id_or_new
from recalld.v1 import persistent_memory_pb2 as pb


def push_turn(
    tenant: Tenant,
    /,
    session_id: str,
    messages: Messages,
    *,
    user_id: str = "",
    app_name: str = "",
    turn_id: str = "",
    invocation_id: str = "",
    request_id: str = "",
) -> Call[PushResult]:
    """Appends a whole turn atomically: a user message and all that answers it.

    Args:
        messages: `Message` objects, or a provider's or framework's messages as they are.
        app_name: Empty: the client's.
        turn_id: Pushing the same id again writes nothing. Empty: a new UUIDv7.
        invocation_id: The agent run that wrote the turn.
    """
    entries = to_entries("messages", messages)
    request = build(
        pb.PushTurnRequest,
        session=tenant.session(app_name, user_id, session_id),
        turn=build(pb.Turn, id=turn_id, invocation_id=invocation_id, messages=entries),
        request_id=request_id_or_new(request_id),
    )
    return Call(request, _pushed)


def _pushed(reply: pb.PushTurnResponse) -> PushResult:
    warnings = logged_warnings(reply.warnings)
    return PushResult(reply.turn_id, tuple(reply.ids[:]), reply.created, reply.epoch, warnings)


def ingest(
    tenant: Tenant,
    /,
    session_id: str,
    messages: Messages,
    *,
    user_id: str = "",
    app_name: str = "",
    invocation_id: str = "",
    request_id: str = "",
) -> Call[IngestResult]:
    """Appends messages atomically. A user message that is not a tool result opens a turn.

    Args:
        messages: One message or several: `Message` objects, a provider's or framework's messages,
            or a provider's whole response.
    """
    request = build(
        pb.IngestRequest,
        session=tenant.session(app_name, user_id, session_id),
        messages=to_entries("messages", messages),
        invocation_id=invocation_id,
        request_id=request_id_or_new(request_id),
    )
    return Call(request, _ingested)


def _ingested(reply: pb.IngestResponse) -> IngestResult:
    return IngestResult(tuple(reply.ids[:]), reply.epoch, logged_warnings(reply.warnings))


def hydrate(
    tenant: Tenant,
    /,
    session_id: str,
    *,
    user_id: str = "",
    app_name: str = "",
    max_turns: int | None = None,
    after_id: int = 0,
    through_id: int = 0,
    epoch: int | None = None,
) -> Reader[Turn]:
    """Iterates over whole turns, oldest first, compacted ones included.

    A broken stream resumes where it was. If the session is popped or cleared meanwhile, the
    iterator raises `AbortedError`.

    Args:
        max_turns: Only the last n, and any earlier ones that hold the tool calls they answer.
        after_id: Only messages with a greater entry id.
        through_id: Only messages up to this entry id. 0: up to the newest.
        epoch: Raise `AbortedError` unless the session is still at this `Turn.epoch`.
    """
    request = build(
        pb.HydrateRequest,
        session=tenant.session(app_name, user_id, session_id),
        max_turns=max_turns,
        after_id=after_id,
        through_id=through_id,
        include_large_payloads=True,
    )
    return TurnReader(request, epoch)


def pop_message(
    tenant: Tenant,
    /,
    session_id: str,
    *,
    user_id: str = "",
    app_name: str = "",
    request_id: str = "",
) -> Call[Entry | None]:
    """Removes and returns the newest message, dissolving any summary over it. None if empty."""
    session = tenant.session(app_name, user_id, session_id)
    request = build(
        pb.PopMessageRequest,
        session=session,
        request_id=request_id_or_new(request_id),
        include_large_payloads=True,
    )
    return Call(
        request, lambda reply: from_entry(reply.message) if reply.HasField("message") else None
    )


def clear_session(
    tenant: Tenant,
    /,
    session_id: str,
    *,
    user_id: str = "",
    app_name: str = "",
    request_id: str = "",
) -> Call[ClearResult]:
    """Deletes the session's messages and summaries, and nothing else."""
    session = tenant.session(app_name, user_id, session_id)
    request = build(pb.ClearRequest, session=session, request_id=request_id_or_new(request_id))
    return Call(request, lambda reply: copy_fields(ClearResult, reply))


def list_sessions(
    tenant: Tenant, /, *, user_id: str = "", app_name: str = "", page_size: int = PAGE_SIZE
) -> Reader[SessionInfo]:
    """Iterates over a user's sessions in an app, in the order they were first written."""
    session = tenant.session(app_name, user_id, "")
    request = build(pb.ListSessionsRequest, session=session, limit=page_size)
    return Pages(request, lambda page: [_session_info(info) for info in page.sessions])


def _session_info(info: pb.SessionInfo) -> SessionInfo:
    names = ("org_id", "app_name", "user_id", "session_id")
    return copy_fields(SessionInfo, info, **{name: getattr(info.session, name) for name in names})


def get_stats(
    tenant: Tenant, /, session_id: str, *, user_id: str = "", app_name: str = ""
) -> Call[SessionStats]:
    """Counts what a session holds."""
    request = pb.GetStatsRequest(session=tenant.session(app_name, user_id, session_id))
    return Call(request, lambda reply: copy_fields(SessionStats, reply))


def flush(
    tenant: Tenant, /, session_id: str = "", *, user_id: str = "", app_name: str = ""
) -> Call[None]:
    """Returns when all written so far is embedded: in one session, or in all of the user's."""
    request = pb.FlushRequest(session=tenant.session(app_name, user_id, session_id))
    return Call(request, lambda _: None)
