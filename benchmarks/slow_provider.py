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

import numpy as np

FAILING_TEXT = "The provider answers 500 for this text."
_SECONDS = 0.2
_DIMENSIONS = 64


def _embedding(text: str, encoding: str | None) -> str | list[float]:
    vector = np.random.default_rng(zlib.crc32(text.encode())).normal(size=_DIMENSIONS)
    if encoding == "base64":
        return base64.b64encode(vector.astype("<f4").tobytes()).decode()
    return [float(number) for number in vector]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        texts = [request["input"]] if isinstance(request["input"], str) else request["input"]
        time.sleep(_SECONDS)
        if any(FAILING_TEXT in text for text in texts):
            self.send_error(500)
            return
        rows = [
            {"index": index, "embedding": _embedding(text, request.get("encoding_format"))}
            for index, text in enumerate(texts)
        ]
        body = json.dumps({"data": rows}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request: object, client_address: object) -> None:
        """A recalld that is stopped leaves its requests unanswered."""


def _serve(parent: Connection) -> None:
    with _Server(("127.0.0.1", 0), _Handler) as server:
        parent.send(server.server_port)
        server.serve_forever()


@contextmanager
def slow_provider() -> Iterator[str]:
    """Its base URL. It runs in a process of its own."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    try:
        yield f"http://127.0.0.1:{ours.recv()}/v1"
    finally:
        process.terminate()
        process.join()
