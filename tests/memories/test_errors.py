"""Bad input gets the right code, a message that names the field, and machine-readable details."""

import math

import pytest

from tests.memories.helpers import PNG, count, image, remember, vector, where
from tests.support.api import detail, refused

BAD_VECTORS = [[1.0] * 383, [1.0] * 385, vector(0), vector(math.nan), vector(1, -math.inf)]
BAD_MEMORIES = [
    ("content", {"content": ""}),
    ("content", {"content": " \t\n\u3000"}),
    ("id", {"id": "a\0"}),
    ("kind", {"kind": 99}),
    ("memory_type", {"memory_type": -1}),
    ("importance", {"importance": -1}),
    ("tags[1]", {"tags": ["a", "b\0"]}),
    ("tags[0]", {"tags": [""]}),
    ("path[0]", {"path": ["\0"]}),
    ("metadata", {"metadata": {"a\0": 1}}),
    ("metadata", {"metadata": {"a": [{"b": "\0"}]}}),
    ("metadata", {"metadata": {"a": math.inf}}),
    ("payload_json", {"payload_json": "{'a': 1}"}),
    ("payload_json", {"payload_json": "NaN"}),
    ("parts[0]", {"parts": [{}]}),
    ("parts[0].image.media_type", {"parts": [image(PNG, "image/svg+xml")]}),
    ("occurred_at", {"occurred_at": {"seconds": 2**62}}),
    ("expires_at", {"expires_at": {"nanos": -1}}),
    ("ttl", {"ttl": {}}),
    ("ttl", {"ttl": {"seconds": -1}}),
    ("ttl", {"ttl": {"seconds": 2**62}}),
    *(("embedding", {"embedding": bad}) for bad in BAD_VECTORS),
]
BAD_RECALLS = [
    ("mode", {"mode": 99}),
    ("offset", {"offset": -1}),
    ("min_relevance", {"min_relevance": 1.01}),
    ("min_relevance", {"min_relevance": math.nan}),
    ("filter.kind", {"filter": {"kind": 99}}),
    ("filter.memory_type", {"filter": {"memory_type": 99}}),
    ("filter.min_importance", {"filter": {"min_importance": 11}}),
    ("filter.tags[0]", {"filter": {"tags": ["\0"]}}),
    ("filter.path_prefix[0]", {"filter": {"path_prefix": ["\0"]}}),
    ("filter.start_time", {"filter": {"start_time": {"seconds": -(2**62)}}}),
    ("filter.metadata[0].key", {"filter": {"metadata": [where("\0", "EQUAL", 1)]}}),
    ("filter.metadata[0].op", {"filter": {"metadata": [{**where("k", "EQUAL", 1), "op": 99}]}}),
    ("filter.metadata[0].value", {"filter": {"metadata": [{"key": "k"}]}}),
    ("filter.metadata[0].value", {"filter": {"metadata": [where("k", "EQUAL", "\0")]}}),
    ("filter.metadata[0].value", {"filter": {"metadata": [where("k", "IN", 1)]}}),
    ("filter.metadata[0].value", {"filter": {"metadata": [where("k", "LESS", True)]}}),
    *(("query_embedding", {"query_embedding": bad}) for bad in BAD_VECTORS),
]


@pytest.mark.parametrize(("field", "fields"), BAD_MEMORIES)
def test_a_bad_memory_is_refused_by_name(api, scope, field, fields):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", f"memory.{field}") as caught:
        remember(api, scope, **fields)
    assert detail(caught.value).metadata["field"] == f"memory.{field}"
    assert count(api, scope) == 0


@pytest.mark.parametrize(("field", "fields"), BAD_RECALLS)
def test_a_bad_recall_is_refused_by_name(api, scope, field, fields):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", field) as caught:
        api.recall(scope, "note", **fields)
    assert detail(caught.value).metadata["field"] == field


def test_missing_fields_are_named(api, scope):
    for rpc in (api.GetMemory, api.GetImage, api.GetHistory, api.Forget):
        with refused("INVALID_ARGUMENT", "INVALID_FIELD", "id is required"):
            rpc(scope=scope)
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "memory.id"):
        api.Remember(scope=scope, memory={"content": "a"}, expected_revision=0)


def test_details_hold_the_field_the_limit_and_the_value(api, scope):
    with refused("INVALID_ARGUMENT", "LIMIT_EXCEEDED") as caught:
        remember(api, scope, "a" * 2001)
    info = detail(caught.value)
    assert info.domain == "recalld"
    assert dict(info.metadata) == {"field": "memory.content", "limit": "2000", "value": "2001"}


def test_a_long_value_is_cut_short(api, scope):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "payload_json", "...") as caught:
        remember(api, scope, payload_json="😀" * 200_000)
    assert len(caught.value.details()) < 300


@pytest.mark.parametrize("rpc", ["Remember", "Recall"])
@pytest.mark.parametrize("data", [b"\xff\xff", b"\n\x04\n\x02\xc3\x28"], ids=["cut", "not UTF-8"])
def test_a_malformed_request_is_an_invalid_argument(api, rpc, data):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "protobuf"):
        api.call(rpc, data)


@pytest.mark.parametrize("size", [1e-45, 3e38])
def test_a_vector_of_any_finite_length_is_usable(any_path, scope, size):
    remember(any_path, scope, embedding=[size] * 384)
    (hit,) = any_path.recall(scope, query_embedding=[size] * 384)
    assert hit.relevance == pytest.approx(1, abs=1e-5)
