"""A local server that answers /embeddings and /chat/completions as OpenAI documents them.

with FakeOpenAI() as provider:
    start_server(embedder_url=provider.url)
    provider.behaviour = "down"  # every request from now on
    provider.upcoming = ["rate_limited", "ok"]  # the next two only
"""

import base64
import json
import re
import threading
import zlib
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

# Error bodies carry this, so that a test can see whether one leaked to a client.
ERROR_TEXT = "the provider's private words"

ERROR_STATUS = {
    "down": 500,
    "rate_limited": 429,
    "rejected": 400,
    "unauthorized": 401,
    "error_body": 200,
}
SPOILED_ROWS = {
    "shuffled": lambda rows: rows[::-1],
    "wrong_count": lambda rows: rows[:-1],
    "wrong_width": lambda rows: [(index, vector[:-1]) for index, vector in rows],
    "wrong_index": lambda rows: [(index + 1, vector) for index, vector in rows],
    "not_finite": lambda rows: [(index, vector * np.nan) for index, vector in rows],
    "zero": lambda rows: [(index, vector * 0) for index, vector in rows],
}


def _error_body(code, message=ERROR_TEXT):
    return json.dumps({"error": {"message": message, "type": code, "param": None, "code": code}})


_RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "60s"}
_GEMINI_ERROR = {"code": 429, "status": "RESOURCE_EXHAUSTED", "details": [_RETRY_INFO]}
_DASHSCOPE_HELP = "See https://help.aliyun.com/zh/model-studio/error-code#token-limit"
# The status, body and headers with which providers throttle. The first three ask for 60 s.
THROTTLING = {
    "openai_rate_limit": (429, _error_body("rate_limit_exceeded"), {"Retry-After": "60"}),
    "azure_rate_limit": (429, _error_body("429"), {"retry-after-ms": "60000"}),
    "gemini_rate_limit": (429, json.dumps([{"error": _GEMINI_ERROR}]), {}),
    "short_rate_limit": (429, _error_body("429"), {"retry-after-ms": "400", "Retry-After": "99"}),
    "dashscope_rate_limit": (429, _error_body("insufficient_quota", _DASHSCOPE_HELP), {}),
    "openai_no_quota": (429, _error_body("insufficient_quota"), {}),
}
BEHAVIOURS = {"ok", "hang", "disconnect", "garbage", *THROTTLING, *ERROR_STATUS, *SPOILED_ROWS}


@dataclass
class Request:
    path: str
    headers: dict  # names in lower case
    body: dict


class FakeOpenAI:
    def __init__(self, *, dimensions=64, behaviour="ok", delay=0.0, chat_reply="A summary."):
        self.dimensions = dimensions
        self.behaviour = behaviour
        self.upcoming = []
        self.delay = delay
        self.chat_reply = chat_reply  # text, None, or a function of the request's body
        self.finish_reason = "stop"
        self.retry_after = "0"  # sent with a 429
        self.encoding = None  # "float" or "base64", whatever the request asks for
        self.reject_containing = None  # an input that holds this text gets a 400
        self.reject_status = 400  # or this
        self.max_inputs = None  # a request with more inputs gets `limit_status`
        self.max_chars = None  # and so does one with a longer input
        self.limit_status = 413  # as TEI; 400 as DashScope, Gemini and Voyage; 500 as llama.cpp
        self.hold_containing = None  # a request that holds this text waits for `release`
        self.files = {}  # by path, the bytes that a GET is answered with, as a model hub's are
        self._released = threading.Event()
        self.requests = []
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.01,))
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}/v1"

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self.release()
        self._server.shutdown()
        self._server.server_close()
        self._thread.join()

    def release(self):
        self._released.set()

    def vector(self, text, dimensions=None):
        """The unit vector served for a text. Texts that share words are close."""
        total = sum(
            np.random.default_rng(zlib.crc32(word.encode())).normal(
                size=dimensions or self.dimensions
            )
            for word in re.findall(r"\w+", text.lower()) or [text]
        )
        return (total / np.linalg.norm(total)).astype("<f4")

    def answer(self, request):
        """The status, the body and maybe headers, or None to close the connection at once."""
        with self._lock:
            self.requests.append(request)
            behaviour = self.upcoming.pop(0) if self.upcoming else self.behaviour
        assert behaviour in BEHAVIOURS, behaviour
        self._closing.wait(self.delay)
        if self.hold_containing and self.hold_containing in json.dumps(request.body):
            self._released.wait(120)
        if behaviour in THROTTLING:
            return THROTTLING[behaviour]
        if behaviour == "hang":
            self._closing.wait(120)
        if behaviour in ("hang", "disconnect"):
            return None
        if behaviour == "garbage":
            return 200, f"<html>{ERROR_TEXT}</html>"
        if behaviour in ERROR_STATUS:
            return _error(ERROR_STATUS[behaviour])
        path = request.path.partition("?")[0]
        if path == "/v1/embeddings":
            return self._embeddings(request.body, behaviour)
        if path == "/v1/chat/completions":
            return self._chat(request.body)
        return _error(404)

    def _embeddings(self, body, behaviour):
        texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
        if not body.get("model") or not 1 <= len(texts) <= 2048 or not all(texts):
            return _error(400)
        if self.reject_containing and any(self.reject_containing in text for text in texts):
            return _error(self.reject_status)
        if self.max_inputs and len(texts) > self.max_inputs:
            return _error(self.limit_status)
        if self.max_chars and max(map(len, texts)) > self.max_chars:
            return _error(self.limit_status)
        rows = list(enumerate(self.vector(text, body.get("dimensions")) for text in texts))
        packed = (self.encoding or body.get("encoding_format")) == "base64"
        data = [
            {
                "object": "embedding",
                "index": index,
                "embedding": base64.b64encode(row.tobytes()).decode() if packed else row.tolist(),
            }
            for index, row in SPOILED_ROWS.get(behaviour, list)(rows)
        ]
        tokens = sum(len(text.split()) for text in texts)
        usage = {"prompt_tokens": tokens, "total_tokens": tokens}
        reply = {"object": "list", "data": data, "model": body["model"], "usage": usage}
        return 200, json.dumps(reply)

    def _chat(self, body):
        if not body.get("model") or not body.get("messages"):
            return _error(400)
        text = self.chat_reply(body) if callable(self.chat_reply) else self.chat_reply
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": text, "refusal": None},
            "logprobs": None,
            "finish_reason": self.finish_reason,
        }
        reply = {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1700000000,
            "model": body["model"],
            "choices": [choice],
            "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
        }
        return 200, json.dumps(reply)


def _error(status):
    error = {"message": ERROR_TEXT, "type": "api_error", "param": None, "code": None}
    return status, json.dumps({"error": error})


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        provider = self.server.provider
        length = int(self.headers["Content-Length"])
        if len(sent := self.rfile.read(length)) < length:
            return  # The client was killed, or gave up, while it was sending.
        body = json.loads(sent)
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = provider.answer(Request(self.path, headers, body))
        if answer is None:
            return
        status, content = answer[0], answer[1].encode()
        try:
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            usual = {"Retry-After": provider.retry_after} if status == 429 else {}
            for name, value in (answer[2] if len(answer) > 2 else usual).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)
        except ConnectionError:
            pass  # The client gave up waiting.

    def do_HEAD(self):
        content = self.server.provider.files.get(self.path)
        self.send_response(404 if content is None else 200)
        self.send_header("Content-Length", str(len(content or b"")))
        self.send_header("ETag", '"1"')
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.provider.files.get(self.path, b""))

    def log_message(self, *_):
        pass
