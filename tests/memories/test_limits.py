"""Each limit, at its value and one past it."""

import pytest
from google.protobuf.json_format import MessageToDict

from tests.memories.helpers import (
    MIB,
    MODES,
    PNG,
    count,
    get,
    image,
    listed,
    notes,
    recalled,
    remember,
    remember_all,
    where,
)
from tests.support.api import detail, refused, request_type

DEFAULTS = {
    "max_state_bytes": MIB,
    "max_state_keys": 10_000,
    "max_title_chars": 1000,
    "max_content_chars": 2000,
    "max_tags": 10,
    "max_tag_chars": 128,
    "max_images": 4,
    "max_image_bytes": 5 * MIB,
    "max_memory_image_bytes": 10 * MIB,
    "max_memories": 10_000,
    "max_request_bytes": 16 * MIB,
    "max_stores": 50,
    "max_metadata_bytes": 64 * 1024,
    "max_metadata_depth": 32,
    "max_text_bytes": MIB,
    "max_payload_bytes": 8 * MIB,
    "max_batch_items": 1000,
    "max_query_chars": 8192,
    "max_limit": 1000,
    "max_identifier_chars": 256,
}


def png(size):
    return image(PNG.ljust(size, b"\0"))


def text_of_bytes(size):
    return "é" * (size // 2) + "a" * (size % 2)


def json_of_bytes(size):
    return f'"{text_of_bytes(size - 2)}"'


def nested(levels, wrap):
    value = 1
    for _ in range(levels - 1):
        value = wrap(value)
    return {"k": value}


def incompressible(length, seed):
    """Four-byte characters in no pattern, so that an index can't compress them to fit."""
    return "".join(chr(0x20000 + pow(seed + n, 7, 40_009)) for n in range(length))


def over(*mentions):
    return refused("INVALID_ARGUMENT", "LIMIT_EXCEEDED", *mentions)


# The field that is named, its limit, and a memory that has so much of it.
MEMORY_LIMITS = {
    "content": ("content", 2000, lambda n: {"content": "a" * n}),
    "two-byte content": ("content", 2000, lambda n: {"content": "é" * n}),
    "four-byte content": ("content", 2000, lambda n: {"content": "😀" * n}),
    "id": ("id", 256, lambda n: {"id": "é" * n}),
    "tags": ("tags", 10, lambda n: {"tags": [f"t{i}" for i in range(n)]}),
    "tag": ("tags[0]", 128, lambda n: {"tags": ["é" * n]}),
    "path": ("path", 32, lambda n: {"path": ["a"] * n}),
    "label": ("path[0]", 256, lambda n: {"path": ["é" * n]}),
    "importance": ("importance", 10, lambda n: {"importance": n}),
    "parts": ("parts", 1000, lambda n: {"parts": [{"text": "a"}] * n}),
    "images": ("parts", 4, lambda n: {"parts": [png(10 + i) for i in range(n)]}),
    "text parts": (
        "parts",
        MIB,
        lambda n: {"parts": [{"text": "a b "}, {"text": text_of_bytes(n - 4)}]},
    ),
    "payload": ("payload_json", MIB, lambda n: {"payload_json": json_of_bytes(n)}),
    "metadata": ("metadata", 65_536, lambda n: {"metadata": {"k": text_of_bytes(n - 8)}}),
    "nested lists": ("metadata", 32, lambda n: {"metadata": nested(n, lambda v: [v])}),
}


def test_server_info_reports_the_limits_and_the_embedder(api):
    info = api.GetServerInfo()
    assert MessageToDict(info.limits, preserving_proto_field_name=True) == DEFAULTS
    assert (info.backend, info.embedder.name, info.embedder.dimensions) == ("postgres", "hash", 384)
    assert info.version


@pytest.mark.parametrize(("field", "limit", "make"), MEMORY_LIMITS.values(), ids=MEMORY_LIMITS)
def test_a_memory_fits_at_the_limit_and_not_past_it(api, scope, field, limit, make):
    with refused("INVALID_ARGUMENT", None, f"memory.{field}", limit, limit + 1):
        remember(api, scope, **make(limit + 1))
    assert count(api, scope) == 0
    stored = get(api, scope, remember(api, scope, **make(limit)).id, include_images=True)
    for part in stored.parts:
        if part.HasField("image"):
            part.image.ClearField("size_bytes")
            part.image.ClearField("sha256")
    sent = type(stored)(**make(limit))
    for described, value in sent.ListFields():
        assert getattr(stored, described.name) == value


def test_objects_nest_32_deep_and_every_read_can_carry_them(api, scope):
    deepest = nested(32, lambda value: {"k": value})
    remember(api, scope, id="m", metadata=deepest)
    remember_all(api, scope, [{"id": "m", "content": "note", "metadata": deepest}])
    for memory in (
        get(api, scope, "m"),
        api.recall(scope, "note")[0].memory,
        api.ListMemories(scope=scope).memories[0],
        api.GetHistory(scope=scope, id="m").revisions[0],
    ):
        assert MessageToDict(memory.metadata) == deepest

    request = request_type("Remember")(scope=scope, memory={"content": "note"})
    level = request.memory.metadata
    for _ in range(32):
        level = level.fields["k"].struct_value
    level["k"] = 1
    with refused("INVALID_ARGUMENT", None, "metadata"):
        api.call("Remember", request)


def test_images_are_measured_as_base64(api, scope):
    largest = 5 * MIB // 4 * 3
    with over("memory.parts[0].image.data", 5 * MIB):
        remember(api, scope, parts=[png(largest + 1)])
    with over("memory.parts", 10 * MIB, 10 * MIB + 4):
        remember(api, scope, parts=[png(largest), png(largest - 9), png(10)])
    stored = remember(api, scope, parts=[png(largest), png(largest - 9), png(9)])
    assert len(api.GetImage(scope=scope, id=stored.id).image.data) == largest


def test_a_request_holds_16_mib(api, scope):
    def request_of(size):
        full = [{"content": f"note {n}", "payload_json": json_of_bytes(MIB)} for n in range(15)]
        last = {"content": "last", "payload_json": json_of_bytes(MIB // 2)}
        request = request_type("BatchRemember")(scope=scope, memories=[*full, last])
        request.memories[-1].payload_json += " " * (size - request.ByteSize())
        assert request.ByteSize() == size
        return request

    with over("request", 16 * MIB, 16 * MIB + 1):
        api.call("BatchRemember", request_of(16 * MIB + 1))
    assert len(api.call("BatchRemember", request_of(16 * MIB)).results) == 16


@pytest.mark.parametrize(
    ("field", "make", "limit"),
    [("content", text_of_bytes, MIB), ("payload_json", json_of_bytes, 8 * MIB)],
)
def test_a_message_holds_1_mib_of_text_and_8_mib_of_payload(api, session, field, make, limit):
    with over(field, limit, limit + 1):
        api.Ingest(session=session, messages=[{"role": "user", field: make(limit + 1)}])
    api.Ingest(session=session, messages=[{"role": "user", field: make(MIB)}])
    assert [getattr(message, field) for message in api.messages(session)] == [make(MIB)]
    api.Clear(session=session)


def test_batches_and_limits_reach_1000(replicas, scope):
    api = replicas[0]
    with over("memories", 1000, 1001):
        api.BatchRemember(scope=scope, memories=notes(1001))
    assert len(api.BatchRemember(scope=scope, memories=notes(1000, ttl={"seconds": 999})).results)
    remember(api, scope, "note", id="extra")
    names = [note["id"] for note in notes(1001)]
    with over("ids", 1000, 1001):
        api.RenewMemories(scope=scope, ids=names)
    assert api.RenewMemories(scope=scope, ids=names[:1000]).renewed == 1000

    for path in replicas:
        for mode in MODES:
            assert len(set(recalled(path, scope, "note", mode=mode, limit=1000))) == 1000
            assert len(recalled(path, scope, "note", mode=mode)) == 10
    assert len(api.ListMemories(scope=scope).memories) == 10
    assert len(api.ListMemories(scope=scope, limit=1000).memories) == 1000
    assert len(listed(api, scope)) == 1001


def test_a_batch_of_messages_reaches_1000(api, session):
    messages = [{"role": "user", "content": "hi"}] * 1001
    with over("messages", 1000, 1001):
        api.Ingest(session=session, messages=messages)
    assert len(api.Ingest(session=session, messages=messages[:1000]).ids) == 1000
    api.Clear(session=session)


@pytest.mark.parametrize("rpc", ["Recall", "ListMemories", "ListPaths", "GetHistory", "ListStores"])
def test_every_limit_field_has_the_same_bounds(api, org, scope, rpc):
    remember(api, scope, id="m")
    named = {"ListStores": {"org_id": org}, "GetHistory": {"scope": scope, "id": "m"}}
    call, fields = getattr(api, rpc), named.get(rpc, {"scope": scope})
    call(limit=1000, **fields)
    with over("limit", 1000, 1001):
        call(limit=1001, **fields)
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "limit", -1):
        call(limit=-1, **fields)


@pytest.mark.parametrize("mode", MODES)
def test_a_query_holds_8192_characters(any_path, scope, mode):
    remember(any_path, scope, "ééé", id="m")
    assert recalled(any_path, scope, "ééé " * 2048, mode=mode) == ["m"]
    with over("query", 8192, 8193):
        any_path.recall(scope, "a" * 8193, mode=mode)


def test_offsets_and_filters_are_bounded(any_path, scope):
    remember(any_path, scope, id="m", metadata={"n": 1})
    assert recalled(any_path, scope, "note", offset=100_000) == []
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "offset", 100_000, 100_001):
        any_path.recall(scope, "note", offset=100_001)
    tests = [where("n", "LESS", 2 + n) for n in range(65)]
    assert recalled(any_path, scope, "note", filter={"metadata": tests[:64]}) == ["m"]
    with over("filter.metadata", 64, 65):
        any_path.recall(scope, "note", filter={"metadata": tests})


def test_a_store_has_a_name_of_256_characters_and_a_description_of_2000(api, org):
    with over("name", 256, 257):
        api.CreateStore(org_id=org, name="a" * 257)
    with over("description", 2000, 2001):
        api.CreateStore(org_id=org, name="a", description="a" * 2001)
    name, description = incompressible(256, 1), incompressible(2000, 2)
    api.CreateStore(org_id=org, name=name, description=description)
    assert api.GetStore(org_id=org, name=name).store.description == description


def test_four_longest_identifiers_at_once(any_path, org):
    org = org + incompressible(256 - len(org), 1000)
    user, name, other = (incompressible(256, seed) for seed in (2000, 3000, 4000))
    scope = {"org_id": org, "user_id": user}
    for _ in range(2):
        reply = any_path.Remember(
            scope=scope, memory={"id": name, "content": "note"}, request_id=other
        )
        assert reply.created
    assert recalled(any_path, scope, "note") == [name]
    assert any_path.Forget(scope=scope, id=name, purge=True, request_id=other).forgotten

    session = {**scope, "app_name": name, "session_id": other}
    any_path.Ingest(session=session, messages=[{"role": "user", "content": "hi"}], request_id=name)
    assert [hit.entry.session_id for hit in any_path.search(session, "hi")] == [other]


IDENTIFIED = {
    "scope.org_id": lambda api, s, v: api.CountActive(scope={"org_id": v}),
    "scope.user_id": lambda api, s, v: api.CountActive(scope={**s, "user_id": v}),
    "scope.store_id": lambda api, s, v: api.CountActive(scope={**s, "store_id": v}),
    "org_id": lambda api, s, v: api.ListStores(org_id=v),
    "id": lambda api, s, v: api.Forget(scope=s, id=v),
    "ids[0]": lambda api, s, v: api.RenewMemories(scope=s, ids=[v]),
    "request_id": lambda api, s, v: api.Forget(scope=s, id="m", request_id=v),
    "supersedes": lambda api, s, v: api.Remember(scope=s, memory={"content": "a"}, supersedes=v),
    "prefix[0]": lambda api, s, v: api.ListPaths(scope=s, prefix=[v]),
    "name": lambda api, s, v: api.GetStore(org_id=s["org_id"], name=v),
    "session.app_name": lambda api, s, v: api.GetStats(session={**s, "app_name": v}),
    "session.session_id": lambda api, s, v: api.GetStats(session={**s, "session_id": v}),
}


@pytest.mark.parametrize("field", IDENTIFIED)
@pytest.mark.parametrize(
    ("value", "reason"),
    [("é" * 257, "LIMIT_EXCEEDED"), ("a\0b", "INVALID_FIELD")],
    ids=["257", "0"],
)
def test_identifiers_hold_256_characters_and_no_nul(api, scope, field, value, reason):
    with refused("INVALID_ARGUMENT", reason) as caught:
        IDENTIFIED[field](api, scope, value)
    assert detail(caught.value).metadata["field"] == field
