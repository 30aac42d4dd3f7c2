"""The one mapping from errors to gRPC statuses."""

import logging

import grpc
from google.rpc import error_details_pb2, status_pb2

from recalld.v1 import errors_pb2 as reasons
from recalld_server.errors import CallError

log = logging.getLogger(__name__)
DOMAIN = "recalld"

_REASONS_BY_CODE = {
    grpc.StatusCode.INVALID_ARGUMENT: "INVALID_FIELD LIMIT_EXCEEDED INVALID_CURSOR"
    " REQUEST_ID_REUSED",
    grpc.StatusCode.NOT_FOUND: "STORE_NOT_FOUND MEMORY_NOT_FOUND IMAGE_NOT_FOUND ENTRY_NOT_FOUND"
    " API_KEY_NOT_FOUND",
    grpc.StatusCode.ALREADY_EXISTS: "STORE_NAME_TAKEN TURN_ID_TAKEN IMPORT_CONFLICT",
    grpc.StatusCode.ABORTED: "REVISION_MISMATCH CHANGED_DURING_READ",
    grpc.StatusCode.RESOURCE_EXHAUSTED: "MEMORY_CAP_REACHED STORE_CAP_REACHED RATE_LIMITED",
    grpc.StatusCode.FAILED_PRECONDITION: "DEFAULT_STORE_REQUIRED EMBEDDER_MISMATCH",
    grpc.StatusCode.UNAUTHENTICATED: "UNAUTHENTICATED",
    grpc.StatusCode.PERMISSION_DENIED: "PERMISSION_DENIED",
    grpc.StatusCode.UNAVAILABLE: "DATABASE_UNAVAILABLE EMBEDDER_UNAVAILABLE SUMMARIZER_UNAVAILABLE"
    " OVERLOADED",
    grpc.StatusCode.INTERNAL: "INTERNAL",
}
CODES = {
    reasons.ErrorReason.Value(f"ERROR_REASON_{name}"): code
    for code, names in _REASONS_BY_CODE.items()
    for name in names.split()
}

Trailers = tuple[tuple[str, str | bytes], ...]


def to_status(error: Exception, method: str) -> tuple[grpc.StatusCode, str, Trailers]:
    """Only a CallError's text is meant for clients; any other could hold SQL or stored text."""
    if not isinstance(error, CallError):
        log.error("%s failed", method, exc_info=error)
        error = CallError(
            reasons.ERROR_REASON_INTERNAL, "internal error; the server's log has more"
        )
    code = CODES[error.reason]
    status = status_pb2.Status(code=code.value[0], message=str(error))
    name = reasons.ErrorReason.Name(error.reason)
    status.details.add().Pack(
        error_details_pb2.ErrorInfo(reason=name, domain=DOMAIN, metadata=error.details)
    )
    pushback: Trailers = ()
    if error.retry_after is not None:
        advice = error_details_pb2.RetryInfo()
        advice.retry_delay.FromMicroseconds(int(error.retry_after * 1e6))
        status.details.add().Pack(advice)
        pushback = (("grpc-retry-pushback-ms", str(int(error.retry_after * 1000))),)
    return code, str(error), (("grpc-status-details-bin", status.SerializeToString()), *pushback)
