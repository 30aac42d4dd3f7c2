"""Refuses at once what the server can't take on, rather than queue it."""

import time

from cachetools import TLRUCache

from recalld.v1 import errors_pb2 as reasons
from recalld_server.errors import CallError
from recalld_server.rpc.pacing import Pacer
from recalld_server.settings import KIB, MIB, Settings

_MAX_BUCKETS = 100_000
_SMALL_REQUEST = 16 * KIB


def _overloaded(load: str) -> CallError:
    message = f"the server has {load} in flight, and takes no more"
    return CallError(reasons.ERROR_REASON_OVERLOADED, message, retry_after=0.1)


class Admission:
    def __init__(self, settings: Settings) -> None:
        self.in_flight = 0
        self.bytes_in_flight = 0
        self.pacer = Pacer(settings.max_calls)
        self._settings = settings
        # For each org, when its bucket will be full again. The entry expires at that time.
        self._full_at: TLRUCache[str, float] = TLRUCache(
            _MAX_BUCKETS, lambda _, full_at, now: full_at
        )

    def check_load(self, size: int) -> None:
        """For a call that is already counted, with its request of `size` bytes."""
        if self.in_flight > self._settings.max_calls:
            raise _overloaded(f"{self._settings.max_calls} calls")
        # A request that is alone always fits, and small ones are bounded by their number.
        if _SMALL_REQUEST < size < self.bytes_in_flight - _SMALL_REQUEST and (
            self.bytes_in_flight > self._settings.max_calls_mb * MIB
        ):
            raise _overloaded(f"{self._settings.max_calls_mb} MiB of requests")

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
