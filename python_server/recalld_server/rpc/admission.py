"""Refuses at once what is beyond an org's share of the server, rather than queue it."""

import time
from collections.abc import Callable
from functools import partial

from cachetools import TLRUCache

from recalld.v1 import errors_pb2 as reasons
from recalld_server.errors import CallError
from recalld_server.rpc.pacing import Pacer
from recalld_server.settings import KIB, MIB, Settings
from recalld_server.shares import Shares

_MAX_BUCKETS = 100_000
# Messages up to this size are not counted, because the number of calls bounds them.
SMALL_MESSAGE = 16 * KIB


class Admission:
    def __init__(self, settings: Settings) -> None:
        # Includes the calls whose org is not known yet, which are in no share.
        self.in_flight = 0
        self.calls = Shares(settings.max_calls)
        self.bytes = Shares(settings.max_calls_mb * MIB)
        self.pacer = Pacer()
        self._settings = settings
        # For each org, when its bucket will be full again. The entry expires at that time.
        self._full_at: TLRUCache[str, float] = TLRUCache(
            _MAX_BUCKETS, lambda _, full_at, now: full_at
        )

    def check_calls(self, org: str) -> None:
        if not self.calls.fits(org, 1):
            self.pacer.refusing = True
            raise _overloaded(f"{self._settings.max_calls} calls")

    def check_bytes(self, org: str, size: int) -> None:
        if not self.bytes.fits(org, size):
            self.pacer.refusing = True
            raise _overloaded(f"{self._settings.max_calls_mb} MiB of requests and replies")

    def check_rate(self, org: str) -> None:
        if not (rate := self._settings.org_rate):
            return
        now = time.monotonic()
        full_at = max(self._full_at.get(org, now), now) + 1 / rate
        if (wait := full_at - now - self._settings.org_burst / rate) > 1e-9:
            raise CallError(
                reasons.ERROR_REASON_RATE_LIMITED,
                f"the org is limited to {rate:g} calls a second",
                retry_after=wait,
                limit=f"{rate:g}",
            )
        self._full_at[org] = full_at


class Claim:
    """One call's part of its org's shares."""

    __slots__ = ("_admission", "_bytes", "_checked", "org", "unsent")

    def __init__(self, admission: Admission) -> None:
        self._admission = admission
        # Empty until the call is admitted.
        self.org = ""
        # The bytes that the call holds, and how many of them were checked against the share.
        self._bytes = self._checked = 0
        # The size of the message that the transport has been given last, until it has sent it.
        self.unsent = 0

    def admit(self, org: str) -> None:
        if not self.org:
            self._admission.check_calls(org)
            self._admission.calls.add(org, 1)
            self.org = org

    def hold(self, size: int) -> None:
        """Counts the call's largest message. A stream of even batches is checked only once."""
        if size <= max(self._bytes, SMALL_MESSAGE):
            return
        self._admission.bytes.add(self.org, -self._bytes)
        try:
            if size > 2 * self._checked:
                self._admission.check_bytes(self.org, size)
                self._checked = size
            self._bytes = size
        finally:
            self._admission.bytes.add(self.org, self._bytes)

    def release(self) -> None:
        if self.org:
            self._admission.calls.add(self.org, -1)
        if self._bytes:
            self._admission.bytes.add(self.org, -self._bytes)

    def hold_unsent(self) -> Callable[[], None] | None:
        """For an adapter, once the gate is done. Call the result when the transport is done too."""
        if self.unsent <= SMALL_MESSAGE:
            return None
        self._admission.bytes.add(self.org, self.unsent)
        return partial(self._admission.bytes.add, self.org, -self.unsent)


def _overloaded(limit: str) -> CallError:
    message = f"the org has used its share of the {limit} that the server takes at once"
    return CallError(reasons.ERROR_REASON_OVERLOADED, message, retry_after=0.1)
