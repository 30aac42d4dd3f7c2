"""An OpenAI-style embedding endpoint on loopback that takes 200 ms, and fails on one text."""

import base64
import json
import multiprocessing
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing.connection import Connection
from typing import NamedTuple

import httpx
import numpy as np

FAILING_TEXT = "The provider answers 500 for this text."
_SECONDS = 0.2


class Request(NamedTuple):
    began: float
    ended: float
    texts: int


def _embedding(text: str, dimensions: int, encoding: str | None) -> str | list[float]:
    vector = np.random.default_rng(zlib.crc32(text.encode())).normal(size=dimensions)
    if encoding == "base64":
        return base64.b64encode(vector.astype("<f4").tobytes()).decode()
    # Providers print about nine digits.
    return list(vector.round(9).tolist())


class _Handler(BaseHTTPRequestHandler):
    server: "_Server"

    def do_GET(self) -> None:
        self._answer(self.server.served)

    def do_POST(self) -> None:
        began = time.time()
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        texts = [request["input"]] if isinstance(request["input"], str) else request["input"]
        time.sleep(_SECONDS)
        if any(FAILING_TEXT in text for text in texts):
            self.send_error(500)
            return
        options = self.server.dimensions, request.get("encoding_format")
        rows = [
            {"index": index, "embedding": _embedding(text, *options)}
            for index, text in enumerate(texts)
        ]
        self.server.served.append(Request(began, time.time(), len(texts)))
        self._answer({"data": rows})

    def _answer(self, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, dimensions: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.dimensions = dimensions
        self.served: list[Request] = []

    def handle_error(self, request: object, client_address: object) -> None:
        """A recalld that is stopped leaves its requests unanswered."""


def _serve(parent: Connection, dimensions: int) -> None:
    with _Server(dimensions) as server:
        parent.send(server.server_port)
        server.serve_forever()


@contextmanager
def slow_provider(dimensions: int = 64) -> Iterator[str]:
    """Its base URL. It runs in a process of its own."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, dimensions), daemon=True)
    process.start()
    theirs.close()
    try:
        yield f"http://127.0.0.1:{ours.recv()}/v1"
    finally:
        process.terminate()
        process.join()


def served_requests(url: str) -> list[Request]:
    """The requests that the provider at `url` has answered with vectors."""
    return [Request(*row) for row in httpx.get(url, trust_env=False).json()]
