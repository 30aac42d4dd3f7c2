"""Turns gRPC's failures into typed errors, and decides whether and when to try again."""

import math
from dataclasses import dataclass
from random import uniform
from time import monotonic
from typing import Any

from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2
from grpc import StatusCode

from recalld import errors
from recalld._transport.channel import Metadata
from recalld._wire.values import invalid

CLOSED = "the client is closed"
_SHORTEST_BACKOFF, _LONGEST_BACKOFF = 0.0125, 1.0
_SHORTEST_ATTEMPT = 0.05
_CLASSES = {kind.code: kind for kind in errors.RecalldError.__subclasses__()}
# What gRPC says when a stopping server or a proxy resets a stream, or ends it without a status.
_CUT_OFF = {
    StatusCode.CANCELLED: "",
    StatusCode.INTERNAL: "RST_STREAM",
    StatusCode.UNKNOWN: "Stream removed",
}


@dataclass(frozen=True, slots=True)
class CallOptions:
    """What a client applies to each of its calls."""

    org_id: str
    metadata: Metadata
    timeout: float
    retry_timeout: float

    def __post_init__(self) -> None:
        if not self.timeout > 0:
            raise invalid("timeout", "must be positive", self.timeout)
        if not self.retry_timeout >= 0:
            raise invalid("retry_timeout", "must not be negative", self.retry_timeout)


def typed_error(failure: Any, address: str) -> errors.RecalldError:
    code = failure.code()
    error = _CLASSES.get(code, errors.RecalldError)(failure.details() or code.name)
    error.code = code
    for key, value in failure.trailing_metadata() or ():
        if key == "grpc-status-details-bin":
            _add_details(error, value)
    if not error.reason and code is StatusCode.UNAVAILABLE:
        return errors.UnavailableError(f"can't reach recalld at {address}: {error.message}")
    return error


def _add_details(error: errors.RecalldError, status: bytes) -> None:
    info, advice = error_details_pb2.ErrorInfo(), error_details_pb2.RetryInfo()
    try:
        for detail in status_pb2.Status.FromString(status).details:
            if detail.Unpack(info):
                error.reason, error.details = info.reason, dict(info.metadata)
            elif detail.Unpack(advice):
                error.retry_after = advice.retry_delay.ToTimedelta()
    except DecodeError:
        pass  # A proxy's own trailer must not hide the code and the message.


def _is_transient(error: errors.RecalldError) -> bool:
    if error.message == CLOSED:
        return False
    if error.code is StatusCode.RESOURCE_EXHAUSTED:
        return error.retry_after is not None or error.reason == "ERROR_REASON_RATE_LIMITED"
    if error.code in _CUT_OFF and not error.reason:
        return _CUT_OFF[error.code] in error.message
    return error.code is StatusCode.UNAVAILABLE


class Deadline:
    """The time that one call, or one batch of a long read, has for all its attempts."""

    def __init__(self, options: CallOptions, bounded: bool = True) -> None:
        self._retry_timeout = options.retry_timeout
        self._end = monotonic() + options.timeout if bounded else math.inf
        self._retry_until: float | None = None
        self._backoff = _SHORTEST_BACKOFF

    def time_left(self) -> float | None:
        """The timeout of an attempt that starts now."""
        left = self._end - monotonic()
        return left if left < 1e8 else None  # gRPC treats a very distant deadline as passed.

    def pause_after(self, error: errors.RecalldError) -> float | None:
        """The backoff plus the delay that the server asked for, or None to give up.

        With tenacity, a refusal cost more CPU than a call, and a flood stalled the caller's loop.
        """
        if not _is_transient(error):
            return None
        now = monotonic()
        if self._retry_until is None:
            self._retry_until = min(now + self._retry_timeout, self._end - _SHORTEST_ATTEMPT)
        self._backoff = min(2 * self._backoff, _LONGEST_BACKOFF)
        pause = uniform(_SHORTEST_BACKOFF, self._backoff)
        pause += error.retry_after.total_seconds() if error.retry_after else 0
        return pause if now + pause < self._retry_until else None


def can_resume(error: errors.RecalldError, options: CallOptions) -> bool:
    """Whether to reopen a stream that failed after it had yielded something new."""
    if error.code is StatusCode.DEADLINE_EXCEEDED:
        return True  # The timeout is for each batch, but gRPC applies it to the whole stream.
    return options.retry_timeout > 0 and _is_transient(error)
