"""Filters apply before ranking, alike in every mode, on both search paths and in lists."""

from datetime import UTC, datetime

import pytest

from tests.memories.helpers import (
    MODES,
    listed,
    notes,
    recalled,
    remember_all,
    total,
    vector,
    where,
)


def day(number):
    return datetime(2024, 5, number, tzinfo=UTC)


MEMORIES = {
    "a": {"tags": ["x", "y"], "occurred_at": day(1), "metadata": {"n": 9, "s": "Z", "a.b": 1}},
    "b": {"tags": ["x"], "occurred_at": day(2), "metadata": {"n": 10, "s": "a", "a": {"b": 1}}},
    "c": {"tags": ["X"], "importance": 8, "metadata": {"n": "10", "s": "é", "on": True}},
    "d": {"kind": "MEMORY_KIND_PROCEDURE", "path": ["p", "q"], "metadata": {"n": None, "on": 1}},
    "e": {"memory_type": "MEMORY_TYPE_USER", "path": ["p"], "metadata": {"n": [10], "f": -0.5}},
    "f": {"importance": 7, "path": ["pq"], "tags": ['",{}']},
}
FILTERS = [
    ({"tags": ["x"]}, "ab"),
    ({"tags": ["y", "x"]}, "a"),
    ({"tags": ['",{}']}, "f"),
    ({"tags": ["unknown"]}, ""),
    ({"kind": "MEMORY_KIND_PROCEDURE"}, "d"),
    ({"kind": "MEMORY_KIND_FACT"}, "abcef"),
    ({"memory_type": "MEMORY_TYPE_USER"}, "e"),
    ({"min_importance": 7}, "cf"),
    ({"start_time": day(2)}, "bcdef"),
    ({"end_time": day(2)}, "a"),
    ({"start_time": day(1), "end_time": day(3)}, "ab"),
    ({"end_time": {"seconds": 0}}, ""),
    ({"path_prefix": ["p"]}, "de"),
    ({"path_prefix": ["p", "q"]}, "d"),
    ({"tags": ["x"], "start_time": day(2), "min_importance": 5}, "b"),
]
COMPARISONS = [
    ([("n", "EQUAL", 10)], "b"),
    ([("n", "UNSPECIFIED", "10")], "c"),
    ([("n", "EQUAL", None)], "d"),
    ([("n", "EQUAL", [10])], "e"),
    ([("on", "EQUAL", True)], "c"),
    ([("a", "EQUAL", {"b": 1})], "b"),
    ([("a.b", "EQUAL", 1)], "a"),
    ([("n", "NOT_EQUAL", 10)], "acde"),
    ([("n", "IN", [9, "10", None])], "acd"),
    ([("n", "IN", [])], ""),
    ([("n", "GREATER_OR_EQUAL", 10)], "b"),
    ([("n", "GREATER", 9)], "b"),
    ([("n", "LESS", 10)], "a"),
    ([("n", "LESS_OR_EQUAL", 10)], "ab"),
    ([("f", "LESS", -0.25)], "e"),
    ([("n", "LESS", "9")], "c"),
    ([("s", "GREATER", "Z")], "bc"),
    ([("s", "LESS", "z")], "ab"),
    ([("n", "GREATER", 1), ("s", "EQUAL", "a")], "b"),
    ([("') OR true --", "NOT_EQUAL", 1)], ""),
]
CASES = FILTERS + [({"metadata": [where(*t) for t in tests]}, ids) for tests, ids in COMPARISONS]


@pytest.mark.parametrize("mode", [*MODES, "list"])
def test_each_filter_selects_exactly_its_memories(any_path, scope, mode):
    remember_all(any_path, scope, [{"id": n, "content": "note", **m} for n, m in MEMORIES.items()])
    for narrowed, expected in CASES:
        if mode == "list":
            found = listed(any_path, scope, limit=2, filter=narrowed)
        else:
            (batch,) = any_path.Recall(scope=scope, query="note", mode=mode, filter=narrowed)
            found = [hit.memory.id for hit in batch.hits]
            assert batch.total == len(expected), narrowed
        assert "".join(sorted(found)) == expected, narrowed


def test_a_filter_applies_before_the_limit(any_path, scope):
    wanted = notes(12, "wanted", tags=["t"], importance=1, embedding=vector(-1))
    remember_all(any_path, scope, wanted + notes(300, embedding=vector(1)))
    for mode in MODES:
        fields = {"mode": mode, "filter": {"tags": ["t"]}, "query_embedding": vector(1)}
        assert [name[:6] for name in recalled(any_path, scope, "note", **fields)] == ["wanted"] * 10
        assert total(any_path, scope, "note", **fields) == 12
