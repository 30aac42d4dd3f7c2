"""Streams in both directions: as JSON Lines, and in Connect's frames with its own client."""

import gzip
import json

import pytest
from connectrpc.client import ConnectClientSync
from connectrpc.code import Code
from connectrpc.compat import google_protobuf_binary_codec, google_protobuf_json_codec
from connectrpc.errors import ConnectError
from connectrpc.method import IdempotencyLevel, MethodInfo, StreamType
from google.protobuf.message_factory import GetMessageClass
from google.rpc.error_details_pb2 import ErrorInfo

from tests.support.api import METHODS, refused, request_type
from tests.support.http import replies_in


def fill(api, scope):
    """Enough for an export in several batches."""
    for n in range(3):
        memory = {"content": f"Note {n}", "payload_json": json.dumps("x" * 900_000)}
        api.Remember(scope=scope, memory=memory)


def in_pieces(data, size=50_001):
    """httpx sends an iterator as a chunked body."""
    return (data[start : start + size] for start in range(0, len(data), size))


def test_an_export_in_json_lines_imports_as_it_is(web, api, scope):
    fill(api, scope)
    exported = web.post("Export", scope)
    assert exported.headers["content-type"] == "application/jsonl"
    assert len(replies_in(exported)) > 1
    api.Erase(**scope)
    lines = [{"org_id": scope["org_id"], **line} for line in replies_in(exported)]
    body = "\r\n\r\n".join(map(json.dumps, lines)).encode()
    packed = gzip.compress(body[:1000], 1) + gzip.compress(body[1000:], 1)
    replies_in(web.post("Import", in_pieces(packed, 700), content_encoding="gzip"))
    assert api.CountActive(scope=scope).count == 3
    with refused("INVALID_ARGUMENT", None, "cut short"):
        replies_in(web.post("Import", packed[:-4], content_encoding="gzip"))
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "message 2 of the stream"):
        replies_in(web.post("Import", in_pieces(body[: body.index(b"\n") + 20])))


def test_a_failure_before_the_first_batch_has_an_http_status(web, scope):
    response = web.post("Recall", {"scope": scope, "limit": -1})
    assert (response.status_code, response.headers["content-type"]) == (400, "application/json")
    assert response.json()["details"][0]["debug"]["metadata"]["field"] == "limit"


def info(name):
    method = METHODS[name]
    shapes = {(True, False): StreamType.CLIENT_STREAM, (False, True): StreamType.SERVER_STREAM}
    streams = method.client_streaming, method.server_streaming
    return MethodInfo(
        name=name,
        service_name=method.containing_service.full_name,
        input=request_type(name),
        output=GetMessageClass(method.output_type),
        idempotency_level=IdempotencyLevel.UNKNOWN,
        stream_type=shapes.get(streams, StreamType.UNARY),
    )


@pytest.mark.parametrize("codec", [google_protobuf_binary_codec, google_protobuf_json_codec])
def test_connects_own_client_makes_every_shape_of_call(server, api, scope, codec, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    fill(api, scope)
    with ConnectClientSync(server.http_url, codec=codec()) as client:

        def stream(name, **fields):
            request = request_type(name)(**fields)
            return list(client.execute_server_stream(request=request, method=info(name)))

        batches = stream("Export", **scope)
        assert len(batches) > 1
        client.execute_unary(request=request_type("Erase")(**scope), method=info("Erase"))
        assert api.CountActive(scope=scope).count == 0
        parts = (request_type("Import")(org_id=scope["org_id"], records=b.records) for b in batches)
        client.execute_client_stream(request=parts, method=info("Import"))
        assert api.CountActive(scope=scope).count == 3
        with pytest.raises(ConnectError) as caught:
            stream("Recall", scope=scope, limit=-1)
    assert caught.value.code == Code.INVALID_ARGUMENT
    reason = ErrorInfo.FromString(caught.value.details[0].message_bytes).reason
    assert reason == "ERROR_REASON_INVALID_FIELD"
