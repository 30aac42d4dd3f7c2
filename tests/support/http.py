"""`Api` over HTTP with plain JSON, as curl would call it. Its errors read like gRPC's."""

import base64
import json
import socket
import ssl
from contextlib import contextmanager
from http.client import HTTPResponse

import grpc
import httpx
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.message_factory import GetMessageClass
from google.rpc import status_pb2

from tests.support.api import METHODS, Api

JSON = {"content-type": "application/json"}


def path_of(name):
    return f"/{METHODS[name].containing_service.full_name}/{name}"


def http_client(url, key=None, tls=None):
    return httpx.Client(
        base_url=url,
        headers={"authorization": f"Bearer {key}"} if key else {},
        # The default context would load the public roots, which is slow.
        verify=tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        trust_env=False,
        timeout=120,
    )


class HttpError(grpc.RpcError):
    def __init__(self, error, response):
        super().__init__(error)
        self.error, self.response = error, response

    def code(self):
        return grpc.StatusCode[self.error["code"].upper().replace("CANCELED", "CANCELLED")]

    def details(self):
        return self.error["message"]

    def trailing_metadata(self):
        status = status_pb2.Status()
        for each in self.error.get("details", ()):
            value = base64.b64decode(each["value"] + "==")
            status.details.add(type_url=f"type.googleapis.com/{each['type']}", value=value)
        return [("grpc-status-details-bin", status.SerializeToString())]


def replies_in(response):
    """The JSON of each reply message. Raises the call's error, if it has one."""
    lines = [json.loads(line) for line in response.content.splitlines()]
    if response.status_code != 200:
        raise HttpError(lines[0], response)
    if "error" in lines[-1]:
        raise HttpError(lines[-1]["error"], response)
    return lines


class HttpApi(Api):
    def __init__(self, url, *, key=None, tls=None):
        self.http = http_client(url, key, tls)

    def close(self):
        self.http.close()

    def post(self, name, content, **headers):
        """`content` is a dict, or the body as it is. `content_encoding=` sets that header."""
        body = json.dumps(content) if isinstance(content, dict) else content
        named = {header.replace("_", "-"): value for header, value in headers.items()}
        return self.http.post(path_of(name), content=body, headers=JSON | named)

    def start(self, name, request, timeout=60):
        method = METHODS[name]
        requests = request if method.client_streaming else [request]
        body = "\n".join(json.dumps(MessageToDict(each)) for each in requests)
        response = self.post(name, body, connect_timeout_ms=str(int(timeout * 1000)))
        reply_type = GetMessageClass(method.output_type)
        replies = [ParseDict(line, reply_type()) for line in replies_in(response)]
        return replies if method.server_streaming else replies[0]


@contextmanager
def unfinished(server, name, key, body, length=None):
    """A connection that has sent `body`, of a request of `length` bytes."""
    host, port = server.http_url.removeprefix("http://").split(":")
    head = (
        f"POST {path_of(name)} HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {key}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {length or len(body)}\r\n\r\n"
    )
    with socket.create_connection((host, port), timeout=60) as connection:
        connection.sendall(head.encode() + body)
        yield connection


def answer(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return response.status, response.read()
