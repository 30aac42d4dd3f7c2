"""Pages and their cursors, and replies that a client's default 4 MiB can always hold."""

import pytest

from tests.memories.helpers import (
    MIB,
    count,
    get,
    in_new_store,
    listed,
    notes,
    pages,
    recalled,
    remember,
    remember_all,
    vector,
)
from tests.support.api import Api, refused, request_type


def largest(name):
    return {
        "id": name,
        "content": "note " + "😀" * 1995,
        "parts": [{"text": "." * MIB}],
        "payload_json": "1" + " " * (MIB - 1),
        # Two bytes each as JSON, and eleven on the wire.
        "metadata": {"k": [0] * 32_764},
        "tags": [chr(0x1F600 + n) * 128 for n in range(10)],
        "path": ["😀" * 256] * 32,
        "embedding": vector(1),
    }


def paths(api, scope, **fields):
    found = pages(api.ListPaths, scope=scope, **fields)
    return [list(path.labels) for page in found for path in page.paths]


def test_paging_gives_each_row_once_while_others_are_written(replicas, scope):
    reader, writer = replicas
    remember_all(writer, scope, notes(20, "doomed") + notes(250))
    seen = []
    for number, page in enumerate(pages(reader.ListMemories, scope=scope, limit=20)):
        seen += [memory.id for memory in page.memories]
        remember_all(writer, scope, {f"m{number}": "behind", f"m{249 - number}": "ahead"})
        remember(writer, scope, id=f"new{number}", importance=10)
        writer.Forget(scope=scope, id=f"doomed{number}", purge=True)
    assert [name for name in seen if name[0] == "m"] == [f"m{n}" for n in range(250)]
    assert len(seen) == len(set(seen))


def test_the_last_page_has_no_cursor_and_the_limit_may_change(api, scope):
    remember_all(api, scope, notes(4))
    first = api.ListMemories(scope=scope, limit=1)
    rest = api.ListMemories(scope=scope, limit=3, cursor=first.next_cursor)
    assert ([memory.id for memory in rest.memories], rest.next_cursor) == (["m1", "m2", "m3"], "")


def test_a_cursor_belongs_to_its_request(api, org, scope):
    others = [{**scope, "user_id": "u2"}, {**scope, "org_id": f"{org}-2"}, in_new_store(api, scope)]
    for own in (scope, *others):
        remember_all(api, own, notes(3))
    cursor = api.ListMemories(scope=scope, limit=1).next_cursor
    changes = [{"scope": other} for other in others]
    changes += [{"filter": {"tags": ["t"]}}, {"include_inactive": True}]
    changes += [{"cursor": damaged} for damaged in ("x", cursor[:-1], cursor + "A", "é\0" * 9000)]
    for change in changes:
        with refused("INVALID_ARGUMENT", "INVALID_CURSOR", "cursor"):
            api.ListMemories(**{"scope": scope, "cursor": cursor, **change})
    with refused("INVALID_ARGUMENT", "INVALID_CURSOR"):
        api.ListPaths(scope=scope, cursor=cursor)
    with refused("INVALID_ARGUMENT", "INVALID_CURSOR"):
        api.GetHistory(scope=scope, id="m0", cursor=cursor)
    api.UpdateStore(org_id=org, store_id=others[2]["store_id"], is_default=True)
    with refused("INVALID_ARGUMENT", "INVALID_CURSOR"):
        api.ListMemories(scope=scope, cursor=cursor)


def test_paths_are_distinct_and_in_code_point_order(api, scope):
    stored = [["b"], ["a", "é"], ["a", "z"], ["a"], ["a", "z"], ["B"], [], ["ab"], ["a", '",{']]
    remember_all(api, scope, [{"content": f"n{n}", "path": p} for n, p in enumerate(stored)])
    api.Forget(scope=scope, id=remember(api, scope, path=["forgotten"]).id)
    under_a = [["a"], ["a", '",{'], ["a", "z"], ["a", "é"]]
    assert paths(api, scope, limit=2) == [["B"], *under_a, ["ab"], ["b"]]
    assert paths(api, scope, limit=1, prefix=["a"]) == under_a


def test_a_default_client_reads_the_largest_memories(replicas, scope):
    api = replicas[0]
    almost_a_page = {"id": "a", "content": "note", "payload_json": "1" + " " * (MIB - 9000)}
    remember_all(api, scope, [almost_a_page, largest("b"), largest("c"), largest("c")])
    reply = api.Remember(scope=scope, memory=largest("c"))
    assert reply.bulk_omitted
    assert not (reply.memory.parts or reply.memory.payload_json)

    assert get(api, scope, "c").payload_json == largest("c")["payload_json"]
    assert listed(api, scope) == ["a", "b", "c"]
    history = pages(api.GetHistory, scope=scope, id="c", limit=1000)
    assert [memory.revision for page in history for memory in page.revisions] == [1, 2]
    for path in replicas:
        assert recalled(path, scope, "note") == ["a", "c", "b"]
        assert {batch.total for batch in path.Recall(scope=scope)} == {3}


def test_a_default_client_reads_the_longest_paths(api, scope):
    stored = [[f"{n:03}", *["😀" * 256] * 31] for n in range(140)]
    remember_all(api, scope, [{"content": "note", "path": path} for path in stored])
    assert paths(api, scope, limit=1000) == stored


@pytest.mark.parametrize("mode", ["RECALL_MODE_HYBRID", "RECALL_MODE_MATCH"])
def test_clients_that_stop_reading_hold_no_connection(server, scope, mode):
    bulky = notes(4, payload_json="1" + " " * (MIB - 1))
    remember_all(server.api, scope, bulky)
    request = request_type("Recall")(scope=scope, query="note", mode=mode)
    with Api(server.address, options=[("grpc.http2.bdp_probe", 0)]) as slow:
        # The pool has ten connections.
        streams = [slow.start("Recall", request) for _ in range(14)]
        assert all(len(next(stream).hits) == 1 for stream in streams)
        remember(server.api, scope)
        assert count(server.api, scope) == 5
        assert all(sum(len(batch.hits) for batch in stream) == 3 for stream in streams)
