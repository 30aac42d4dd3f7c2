"""Stores and memories through both clients."""

import array
import dataclasses
import pickle
from datetime import UTC, datetime, timedelta, timezone

import grpc
import numpy as np
import pytest

import recalld
from tests.sdk.clients import PNG


def test_every_field_comes_back(client):
    occurred = datetime(1969, 7, 20, 21, 17, 40, 123456, timezone(timedelta(hours=1)))
    given = {
        "id": "m1",
        "user_id": "u1",
        "kind": "preference",
        "memory_type": "project",
        "importance": 7,
        "tags": ("travel", "seat"),
        "path": ("trips", "oslo"),
        "metadata": {"n": 3, "x": 0.5, "big": 2**53, "deep": [{}, [], None, True, {"é": "ü"}]},
        "payload_json": '{ "n" : 9007199254740993 }',
        "occurred_at": occurred,
        "ttl": timedelta(hours=2),
    }
    result = client.remember(
        "Aisle\x00seats", parts=["text", recalld.Image.from_bytes(PNG)], **given
    )
    assert (result.id, result.revision, result.created) == ("m1", 1, True)
    memory = client.get_memory("m1", user_id="u1", include_images=True)
    assert {name: getattr(memory, name) for name in given} == given
    assert type(memory) is recalld.Memory and type(memory.metadata["big"]) is int
    assert (memory.content, memory.payload) == ("Aisle\x00seats", {"n": 9007199254740993})
    assert memory.parts == ("text", client.get_image("m1", user_id="u1"))
    assert memory.parts[1].data == PNG
    assert memory.active and memory.created_at < memory.expires_at
    assert pickle.loads(pickle.dumps(memory)) == memory
    with pytest.raises(dataclasses.FrozenInstanceError):
        memory.content = "other"
    assert client.renew_memories(["m1", "unknown"], user_id="u1") == 1
    assert list(client.list_paths(["trips"], user_id="u1")) == [("trips", "oslo")]


@pytest.mark.parametrize("payload", [{"n": 2**70, "s": "é\\\ud83d\x00"}, "text", 0, False, []])
def test_payload_values_come_back_exactly(client, payload):
    stored = client.get_memory(client.remember("Has a payload", payload=payload).id).payload
    assert stored == payload and type(stored) is type(payload)


def nested(levels):
    return {"k": nested(levels - 1) if levels > 1 else 1}


def test_metadata_depth(client):
    client.remember("Deep", metadata=nested(32))
    assert client.recall("deep")[0].memory.metadata == nested(32)
    for levels in (33, 34, 200):
        with pytest.raises(recalld.InvalidArgumentError, match="metadata"):
            client.remember("Too deep", metadata=nested(levels))


def test_values_that_cannot_travel_are_refused_by_name(client):
    cycle = {}
    cycle["self"] = cycle
    for field, values in {
        "content": ["\ud83d", 5],
        "user_id": ["\udc00"],
        "tags": ["travel", ["\ud83d"], [1]],
        "kind": ["opinion"],
        "importance": [2**31, "7"],
        "metadata": [
            *({"k": v} for v in (2**53 + 1, [10**400], float("nan"), b"x", "\ud83d", cycle)),
            {"\ud83d": 1},
            {1: 1},
            "text",
        ],
        "payload": [float("inf"), {"k": [{1: 2}]}, {"k": {1}}, cycle],
        "payload_json": ['"\ud83d"'],
        "occurred_at": [datetime(2024, 5, 8), "2024-05-08"],
        "ttl": [60],
        "parts": [[b"bytes"]],
        "embedding": [[], ["a"], b"abcd", [1e300], np.ones((2, 2), "f")],
    }.items():
        for value in values:
            with pytest.raises(recalld.InvalidArgumentError) as caught:
                client.remember(**{"content": "Fine", field: value})
            assert caught.value.details["field"] == field
    assert client.count_active().store_count == 0


def test_every_form_of_vector_is_the_same_vector(client):
    width = client.get_server_info().embedder.dimensions
    vector = np.random.default_rng(0).normal(size=width)
    client.remember("Placed by hand", embedding=vector.astype("f"))
    strided = np.repeat(vector.astype("f"), 2)[::2]
    for form in (vector, vector.tolist(), vector.astype(">f4"), strided, array.array("f", vector)):
        [hit] = client.recall("x", mode="semantic", query_embedding=form)
        assert hit.relevance == pytest.approx(1, abs=1e-3)


def test_recall_filters_and_explains(client):
    client.batch_remember(
        [
            recalld.NewMemory(f"Seat note {n}", id=f"m{n}", metadata={"n": n}, tags=[f"t{n % 2}"])
            for n in range(12)
        ]
        + ["Unrelated"]
    )

    def found(**how):
        return {hit.memory.id for hit in client.recall("seat", **how)}

    assert found(where=[("n", ">=", 10)]) == {"m10", "m11"}
    assert found(where=[("n", "in", [1, 2])], tags=["t0"]) == found(metadata={"n": 2}) == {"m2"}
    assert found(kind="procedure") == found(end_time=datetime(2000, 1, 1, tzinfo=UTC)) == set()
    hits = client.recall("seat", mode="keyword", limit=3, explain=True)
    assert (len(hits), hits.total, hits.degraded, hits[0].relevance) == (3, 12, False, None)
    assert sum(hits[0].score_parts.values()) == pytest.approx(hits[0].score, rel=1e-4)
    with pytest.raises(TypeError, match="'tag'"):
        client.recall("seat", tag="t0")
    assert [m.id for m in client.list_memories(tags=["t1"], page_size=2)] == [
        f"m{n}" for n in range(1, 12, 2)
    ]


def test_revisions_superseding_and_forgetting(client):
    for n in range(3):
        client.remember(f"Version {n}", id="m1", expected_revision=n)
    with pytest.raises(recalld.AbortedError):
        client.remember("Late", id="m1", expected_revision=0)
    assert [m.revision for m in client.get_history("m1", page_size=1)] == [1, 2]
    client.remember("Newer", id="m2", supersedes="m1")
    assert client.get_memory("m1").superseded_by_id == "m2"
    assert (client.forget("m2"), client.forget("m2")) == (True, False)
    assert client.forget("m2", purge=True)
    assert [m.id for m in client.list_memories(include_inactive=True)] == ["m1"]


def test_stores(client, org):
    default = client.get_or_create_default_store()
    store = client.create_store("Big", description="Roomy", max_memories=1)
    assert client.get_store(name="big") == client.get_store(store.id) == store
    assert store.org_id == org
    assert {s.id for s in client.list_stores(page_size=1)} == {default.id, store.id}
    with pytest.raises(recalld.AlreadyExistsError):
        client.create_store("BIG")
    client.remember("One")
    changed = client.update_store(store.id, description="", is_default=True)
    assert (changed.name, changed.description, changed.is_default) == ("Big", "", True)
    client.remember("Two")
    with pytest.raises(recalld.ResourceExhaustedError):
        client.remember("Three")
    with pytest.raises(recalld.FailedPreconditionError):
        client.delete_store(store.id)
    assert client.delete_store(default.id) == 1


def test_errors_carry_code_reason_and_details(client):
    with pytest.raises(recalld.InvalidArgumentError) as caught:
        client.remember("a" * 2001)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.code is grpc.StatusCode.INVALID_ARGUMENT
    assert error.reason == "ERROR_REASON_LIMIT_EXCEEDED"
    assert (error.details["limit"], error.details["value"]) == ("2000", "2001")
    with pytest.raises(recalld.NotFoundError) as caught:
        client.recall("x", store_id="mst_" + "0" * 32)
    assert caught.value.reason == "ERROR_REASON_STORE_NOT_FOUND"
