"""Photos in messages. The test API's channel refuses replies above 4 MiB."""

import base64
import random
from contextlib import closing

import grpc
import pytest

from tests.sessions.talk import FOLD_ALL, MIB, compact, payload, push, user
from tests.support.api import Api
from tests.support.servers import run_recalld


def photo(size):
    data = base64.b64encode(random.Random(size).randbytes(int(size) * 3 // 4 - 300)).decode()
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}
    return payload(role="user", content=[{"type": "text", "text": "My harbour photo. " * 9}, image])


@pytest.fixture(scope="module")
def photos():
    return [photo(size * MIB) for size in (0.9, 3.9, 8, 2)]


@pytest.fixture
def large_api(server):
    with closing(Api(server.address, options=[("grpc.max_receive_message_length", -1)])) as api:
        yield api


def each_read(api, session, **flag):
    yield [m for b in api.Hydrate(session=session, **flag) for t in b.turns for m in t.messages]
    yield sorted((hit.entry for hit in api.search(session, "harbour", **flag)), key=lambda e: e.id)
    batches = api.GetContextEntries(session=session, max_tokens=9999, **flag)
    yield [entry for batch in batches for entry in batch.entries]
    yield [entry for n in (1, 2, 3, 4) for entry in api.expand(session, n, **flag)]


def test_a_payload_that_does_not_fit_a_reply_is_omitted_unless_asked_for(
    api, large_api, session, photos
):
    push(api, session, *photos)
    whole = [(sent["payload_json"], False) for sent in photos]
    fitting = [*whole[:2], ("", True), whole[3]]

    def payloads(entries):
        assert all(entry.content.endswith("photo. \n[image]") for entry in entries)
        return [(entry.payload_json, entry.payload_omitted) for entry in entries]

    assert [payloads(read) == fitting for read in each_read(api, session)] == [True] * 4
    reads = each_read(large_api, session, include_large_payloads=True)
    assert [payloads(read) == whole for read in reads] == [True] * 4

    assert compact(api, session, **FOLD_ALL, leaf_chunk=4).summaries_created == 1
    assert payloads(api.expand(session, 5)) == fitting
    assert (
        payloads(large_api.expand(session, 5, recursive=True, include_large_payloads=True)) == whole
    )
    assert payloads([api.PopMessage(session=session).message for _ in range(2)]) == fitting[:1:-1]
    push(api, session, photos[2])
    popped = large_api.PopMessage(session=session, include_large_payloads=True).message
    assert payloads([popped]) == [whole[2]]


def test_a_photo_is_retried_exported_and_imported_whole(
    server, large_api, session, photos, tmp_path
):
    assert push(large_api, session, user("See"), photos[2], id="t").created
    assert not push(large_api, session, user("See"), photos[2], id="t").created
    copy, file = session | {"org_id": session["org_id"] + "-2"}, tmp_path / "export.jsonl"
    where = ("--address", server.address, "--org")
    run_recalld("export", file, "--whole-org", *where, session["org_id"], check=True)
    run_recalld("import", file, *where, copy["org_id"], check=True)
    (entry,) = large_api.expand(copy, 2, include_large_payloads=True)
    assert entry.payload_json == photos[2]["payload_json"]


def test_a_payload_above_the_limit_is_refused(api, session):
    assert api.GetServerInfo().limits.max_payload_bytes == 8 * MIB
    with pytest.raises(grpc.RpcError, match=f"payload_json.*{8 * MIB}"):
        push(api, session, photo(8 * MIB + 1000))


@pytest.mark.parametrize(
    ("flags", "limit"),
    [
        (("--max-text-bytes", MIB), MIB),
        (("--max-text-bytes", 9 * MIB), 9 * MIB),
        (("--max-text-bytes", 5000, "--max-payload-bytes", 3000), 3000),
    ],
)
def test_a_given_text_limit_bounds_payloads(start_server, session, flags, limit):
    api = start_server(*flags).api
    assert api.GetServerInfo().limits.max_payload_bytes == limit
    push(api, session, photo(limit))
    assert api.messages(session)[0].payload_omitted == (limit > 4 * MIB)
    with pytest.raises(grpc.RpcError, match="payload_json"):
        push(api, session, photo(limit + 1000))
