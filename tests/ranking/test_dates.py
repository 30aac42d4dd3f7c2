"""Dates in a query are read in the caller's time zone, from the caller's present."""

from datetime import UTC, datetime, timedelta

import pytest
from google.protobuf.timestamp_pb2 import Timestamp

from tests.memories.helpers import notes, recalled, remember_all, vector
from tests.support.api import refused

NOW = datetime(2024, 3, 14, 15, tzinfo=UTC)
DISHES = ("soup", "salad", "noodles", "curry", "pizza")


def lunch(days_ago, now):
    dish = DISHES[days_ago]
    return {"id": dish, "content": f"Ate {dish}", "occurred_at": now - timedelta(days_ago)}


@pytest.mark.parametrize("clock", [{}, {"now": NOW}], ids=["the server's clock", "now"])
def test_recall_reads_yesterday(any_path, scope, clock):
    now = clock.get("now") or datetime.now(UTC)
    remember_all(any_path, scope, [lunch(days_ago, now) for days_ago in (1, 0, 2, 3, 4)])
    assert recalled(any_path, scope, "What did I eat yesterday?", **clock)[0] == "salad"


def test_a_named_day_is_found_among_many_closer_memories(any_path, scope):
    others = notes(120, content="tea", occurred_at=NOW + timedelta(30), embedding=vector(1.0, 1.0))
    remember_all(any_path, scope, [lunch(3, NOW) | {"embedding": vector(1.0, 1.1)}, *others])
    found = recalled(any_path, scope, "lunch on 11 March 2024", query_embedding=vector(1.0))
    assert found[0] == "curry"


# At NOW it is already 15 March in Auckland.
@pytest.mark.parametrize(
    ("query", "zone", "dish"),
    [
        ("lunch yesterday", "", "soup"),
        ("lunch yesterday", "Pacific/Auckland", "salad"),
        ("lunch yesterday", "America/Los_Angeles", "salad"),
        ("lunch on 13 March", "Pacific/Auckland", "soup"),
        ("lunch on 12 March", "America/Los_Angeles", "soup"),
    ],
)
def test_days_are_those_of_the_time_zone(any_path, scope, session, query, zone, dish):
    times = {"soup": NOW - timedelta(hours=36), "salad": NOW - timedelta(hours=12)}
    memories = [{"id": d, "content": f"lunch: {d}", "occurred_at": t} for d, t in times.items()]
    remember_all(any_path, scope, memories)
    assert recalled(any_path, scope, query, now=NOW, time_zone=zone)[0] == dish
    for own, time in times.items():
        message = {"role": "user", "content": f"lunch: {own}", "timestamp": time}
        any_path.Ingest(session=session | {"session_id": own}, messages=[message])
    everywhere = session | {"session_id": ""}
    any_path.Flush(session=everywhere)
    assert any_path.search(everywhere, query, now=NOW, time_zone=zone)[0].entry.session_id == dish


def test_recency_goes_by_when_a_memory_occurred(any_path, scope):
    times = {"recent": NOW, "old": NOW - timedelta(90), "planned": NOW + timedelta(9000)}
    memories = [{"id": name, "content": "tea", "occurred_at": t} for name, t in times.items()]
    remember_all(any_path, scope, memories)
    hits = {hit.memory.id: hit.score for hit in any_path.recall(scope, "tea")}
    assert hits["recent"] > hits["old"] + 0.05


@pytest.mark.parametrize(
    ("field", "clock"),
    [
        *(("time_zone", {"time_zone": z}) for z in ("Mars/Olympus", "Europe", "../UTC", "a\0")),
        ("now", {"now": Timestamp(seconds=2**60)}),
        ("now", {"now": datetime(9999, 12, 31, 23, tzinfo=UTC), "time_zone": "Asia/Tokyo"}),
    ],
)
def test_a_bad_zone_or_time_is_refused(api, scope, session, field, clock):
    with refused("INVALID_ARGUMENT", None, field):
        api.Recall(scope=scope, query="tea", **clock)
    with refused("INVALID_ARGUMENT", None, field):
        api.Search(session=session, query="tea", **clock)
