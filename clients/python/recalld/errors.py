"""What a failed call raises: one class for each gRPC code that recalld uses."""

from collections.abc import Mapping
from datetime import timedelta

from grpc import StatusCode


class RecalldError(Exception):
    """A call failed.

    Attributes:
        code: The gRPC status code.
        reason: A name from `ErrorReason`, such as "ERROR_REASON_MEMORY_NOT_FOUND". Empty when
            the failure came from the network or a proxy.
        message: What went wrong, for people.
        details: May hold "field", "limit" and "value".
        retry_after: How long the server asked the caller to wait, if it did.
    """

    code: StatusCode = StatusCode.UNKNOWN

    def __init__(
        self,
        message: str,
        *,
        reason: str = "",
        details: Mapping[str, str] | None = None,
        retry_after: timedelta | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.reason = reason
        self.details = dict(details or {})
        self.retry_after = retry_after


class InvalidArgumentError(RecalldError, ValueError):
    """A value is malformed or over a limit. The SDK raises it too, before sending anything."""

    code = StatusCode.INVALID_ARGUMENT


class NotFoundError(RecalldError):
    """There is no such store, memory, image, entry, session or key."""

    code = StatusCode.NOT_FOUND


class AlreadyExistsError(RecalldError):
    """A name or id is taken by something else."""

    code = StatusCode.ALREADY_EXISTS


class AbortedError(RecalldError):
    """The data changed: a memory is at another revision, or a stream must be read afresh.

    With the reason "ERROR_REASON_REQUEST_ERASED", what this request wrote has been erased since.
    The client never retries it.
    """

    code = StatusCode.ABORTED


class ResourceExhaustedError(RecalldError):
    """A cap or a rate was reached, or a message is too large."""

    code = StatusCode.RESOURCE_EXHAUSTED


class FailedPreconditionError(RecalldError):
    """The call isn't possible in the present state."""

    code = StatusCode.FAILED_PRECONDITION


class UnauthenticatedError(RecalldError):
    """The API key is missing, unknown or revoked."""

    code = StatusCode.UNAUTHENTICATED


class PermissionDeniedError(RecalldError):
    """The key's org, user or role doesn't allow the call."""

    code = StatusCode.PERMISSION_DENIED


class UnavailableError(RecalldError):
    """The server, or something that it needs, stayed out of reach through every retry."""

    code = StatusCode.UNAVAILABLE


class DeadlineExceededError(RecalldError):
    """No answer came in time. A write may still have been committed."""

    code = StatusCode.DEADLINE_EXCEEDED


class CancelledError(RecalldError):
    """The call was cancelled, or the client is closed."""

    code = StatusCode.CANCELLED


class InternalError(RecalldError):
    """A fault in the server. Its log has the details."""

    code = StatusCode.INTERNAL
