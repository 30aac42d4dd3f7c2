"""Filters apply before ranking, alike in every mode, on both search paths and in lists."""

from datetime import UTC, datetime

import pytest

from tests.memories.helpers import (
    MODES,
    listed,
    notes,
    recalled,
    remember,
    remember_all,
    total,
    vector,
    where,
)
from tests.support.api import refused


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


def test_alternatives_nested_keys_and_lists(any_path, scope):
    """`$or`, `$and` and "owner.plan" once matched nothing, silently."""
    memories = {
        "pro": (
            ["a"],
            {"owner": {"plan": "pro", "seats": 5}, "langs": ["en", 1, {"x": 1, "y": 2}]},
        ),
        "free": (["b"], {"owner": {"plan": "free", "seats": 1}, "langs": "en"}),
        "flat": (["c"], {"owner.plan": "pro", "owner": [{"plan": "pro"}], "langs": [["en"]]}),
        "bare": ([], {}),
    }
    for name, (tags, metadata) in memories.items():
        remember(any_path, scope, id=name, tags=tags, metadata=metadata)

    def passing(**given):
        found = listed(any_path, scope, filter=given)
        assert sorted(recalled(any_path, scope, "note", filter=given)) == sorted(found)
        return " ".join(found)

    def at(path, op, value):
        return {"metadata": [where("", op, value) | {"path": path}]}

    assert passing(any_tags=["a", "c", "z"]) == "pro flat"
    assert passing(any_of=[{"tags": ["a"]}, {"tags": ["b"]}]) == "pro free"
    assert passing(any_of=[{"tags": ["a"]}, {}]) == "pro free flat bare"
    assert passing(tags=["b"], any_of=[{"tags": ["a"]}, {"min_importance": 1}]) == "free"
    both = {"any_tags": ["a", "b"], "any_of": [at(["owner", "seats"], "LESS", 3)]}
    assert passing(any_of=[both, {"tags": ["c"]}]) == "free flat"
    assert passing(**at(["owner", "plan"], "EQUAL", "pro")) == "pro"
    assert passing(**at(["owner", "plan"], "NOT_EQUAL", "pro")) == "free"
    assert passing(**at(["owner", "plan"], "GREATER", "g")) == "pro"
    assert passing(**at(["owner", "0", "plan"], "EQUAL", "pro")) == ""
    assert passing(metadata=[where("owner.plan", "EQUAL", "pro")]) == "flat"
    contained = [("en", "pro"), (1, "pro"), ("1", ""), ({"x": 1}, ""), (["en"], "flat")]
    for value, expected in contained:
        assert passing(metadata=[where("langs", "CONTAINS", value)]) == expected


def test_a_filter_is_bounded(api, scope):
    def nested(depth):
        return {"any_of": [nested(depth - 1)]} if depth else {"tags": ["a"]}

    remember(api, scope, id="m", tags=["a"])
    assert listed(api, scope, filter=nested(8)) == ["m"]
    test = where("k", "EQUAL", 1)
    for given in (
        nested(9),
        {"any_of": [nested(1)] * 33},
        {"any_of": [{"metadata": [test] * 64}] * 5},
        {"metadata": [where("k", "EQUAL", "x" * 60_000)] * 40},
        {"metadata": [test | {"key": "", "path": ["k"] * 33}]},
    ):
        with refused("INVALID_ARGUMENT", "LIMIT_EXCEEDED", "filter"):
            listed(api, scope, filter=given)
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "filter.any_of[1].metadata[0].key"):
        listed(api, scope, filter={"any_of": [{}, {"metadata": [test | {"path": ["k"]}]}]})
