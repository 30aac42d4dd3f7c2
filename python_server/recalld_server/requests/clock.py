"""The caller's present: the `time_zone` and `now` of a request."""

from datetime import UTC, datetime, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from recalld.v1.context_pb2 import AssembleContextRequest, SearchRequest
from recalld.v1.memory_store_pb2 import RecallRequest
from recalld_server.errors import invalid
from recalld_server.requests.checks import check_timestamp


def read_clock(request: AssembleContextRequest | RecallRequest | SearchRequest) -> datetime:
    """The instant that counts as the present, in the caller's time zone."""
    zone = _read_zone(request.time_zone)
    if not request.HasField("now"):
        return datetime.now(zone)
    check_timestamp("now", request.now)
    try:
        return request.now.ToDatetime(UTC).astimezone(zone)
    except OverflowError:
        rule = "must be a time in the years 1 to 9999 in that time zone"
        raise invalid("now", rule, request.now.ToJsonString()) from None


def _read_zone(name: str) -> tzinfo:
    if not name:
        return UTC
    if name not in _zone_names():
        raise invalid("time_zone", "must be an IANA time zone, such as Europe/Oslo", name)
    return ZoneInfo(name)


@cache
def _zone_names() -> set[str]:
    # Some systems list their own zone as "localtime", which replicas would read differently.
    return available_timezones() - {"localtime"}
