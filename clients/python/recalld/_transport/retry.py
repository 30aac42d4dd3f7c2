"""Turns gRPC's failures into typed errors, and decides whether and when to try again."""

import random
from dataclasses import dataclass
from time import monotonic
from typing import Any

from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2
from grpc import StatusCode

from recalld import errors
from recalld._transport.channel import Metadata
from recalld._wire.values import invalid

_FIRST_BACKOFF = 0.025
_LONGEST_BACKOFF = 1.0
_SHORTEST_ATTEMPT = 0.05
_CLASSES = {kind.code: kind for kind in errors.RecalldError.__subclasses__()}
# What gRPC says when a stopping server or a proxy resets a stream, or ends it without a status.
_CUT_OFF = {
    StatusCode.CANCELLED: "",
    StatusCode.INTERNAL: "RST_STREAM",
    StatusCode.UNKNOWN: "Stream removed",
}
_jitter = random.SystemRandom()  # Leaves the application's seeded sequence alone.


@dataclass(frozen=True, slots=True)
class CallOptions:
    """What a client applies to each of its calls."""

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
    if error.code is StatusCode.RESOURCE_EXHAUSTED:
        return error.retry_after is not None or error.reason == "ERROR_REASON_RATE_LIMITED"
    if error.code in _CUT_OFF and not error.reason:
        return _CUT_OFF[error.code] in error.message
    return error.code is StatusCode.UNAVAILABLE


class Attempts:
    """The time that one call has left, and the pauses between its attempts."""

    __slots__ = ("_backoff", "_deadline", "_options", "_progressed", "_retry_until")

    def __init__(self, options: CallOptions, has_deadline: bool = True) -> None:
        self._options = options
        self._deadline = monotonic() + options.timeout if has_deadline else None
        self._retry_until: float | None = None
        self._backoff = _FIRST_BACKOFF
        self._progressed = False

    def time_left(self) -> float | None:
        """The timeout of an attempt that starts now."""
        self._progressed = False
        if self._deadline is None:
            return None
        left = self._deadline - monotonic()
        return left if left < 1e8 else None  # gRPC takes a far deadline for one that has passed.

    def progressed(self) -> None:
        """A long read got further, so its time starts afresh."""
        if self._deadline is not None:
            self._deadline = monotonic() + self._options.timeout
        self._retry_until = None
        self._backoff = _FIRST_BACKOFF
        self._progressed = True

    def pause_after(self, error: errors.RecalldError) -> float:
        """Seconds to wait before the next attempt. Raises the error if there is to be none."""
        if self._progressed and error.code is StatusCode.DEADLINE_EXCEEDED:
            return 0  # The stream outlived one RPC's deadline, perhaps through a slow consumer.
        if not _is_transient(error):
            raise error from None
        now = monotonic()
        if self._retry_until is None:
            self._retry_until = now + self._options.retry_timeout
            if self._deadline is not None:
                self._retry_until = min(self._retry_until, self._deadline - _SHORTEST_ATTEMPT)
        pause = self._backoff * _jitter.uniform(0.5, 1)
        if error.retry_after:
            pause += error.retry_after.total_seconds()
        if now + pause >= self._retry_until:
            raise error from None
        self._backoff = min(self._backoff * 2, _LONGEST_BACKOFF)
        return pause
