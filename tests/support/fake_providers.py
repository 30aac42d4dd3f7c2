"""A local server that answers as OpenAI, Anthropic and Gemini do.

It calls the tool `weather` when asked about the weather, and otherwise says `ANSWER`.
"""

import base64
import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ANSWER = "It is sunny."
THOUGHT = "I should look that up."
# Not UTF-8, and its base64 has both characters that differ in the URL-safe alphabet.
SIGNATURE = base64.b64encode(b"\xfb\xff\xfe signed").decode()
ARGUMENTS = {"city": "Oslo"}


def _chat(n, calls):
    function = {"name": "weather", "arguments": json.dumps(ARGUMENTS)}
    message = {"role": "assistant", "content": None if calls else ANSWER, "refusal": None}
    if calls:
        message["tool_calls"] = [{"id": f"call_{n}", "type": "function", "function": function}]
    choice = {"index": 0, "message": {**message, "annotations": []}, "finish_reason": "stop"}
    return {"id": f"chatcmpl-{n}", "object": "chat.completion", "created": 1, "choices": [choice]}


def _responses(n, calls):
    summary = [{"type": "summary_text", "text": THOUGHT}]
    output = [
        {"type": "reasoning", "id": f"rs_{n}", "summary": summary, "encrypted_content": SIGNATURE}
    ]
    if calls:
        call = {"call_id": f"call_{n}", "name": "weather", "arguments": json.dumps(ARGUMENTS)}
        output.append({"type": "function_call", "id": f"fc_{n}", "status": "completed", **call})
    else:
        text = {"type": "output_text", "text": ANSWER, "annotations": []}
        message = {"role": "assistant", "status": "completed", "content": [text]}
        output.append({"type": "message", "id": f"msg_{n}", **message})
    return {"id": f"resp_{n}", "object": "response", "status": "completed", "output": output}


def _anthropic(n, calls):
    call = {"type": "tool_use", "id": f"toolu_{n}", "name": "weather", "input": ARGUMENTS}
    text = {"type": "text", "text": ANSWER, "citations": None}
    thinking = {"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE}
    return {
        "id": f"msg_{n}",
        "type": "message",
        "role": "assistant",
        "model": "fake",
        "content": [thinking, call if calls else text],
        "stop_reason": "tool_use" if calls else "end_turn",
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


def _gemini(n, calls):
    part = {"functionCall": {"name": "weather", "args": ARGUMENTS}} if calls else {"text": ANSWER}
    content = {"role": "model", "parts": [{**part, "thoughtSignature": SIGNATURE}]}
    return {"responseId": f"r{n}", "candidates": [{"content": content, "finishReason": "STOP"}]}


_ENDPOINTS = {
    "/chat/completions": ("messages", _chat),
    "/responses": ("input", _responses),
    "/messages": ("messages", _anthropic),
    ":generateContent": ("contents", _gemini),
}


class FakeProviders(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.numbers = itertools.count(1)
        self._thread = threading.Thread(target=self.serve_forever, args=(0.01,))

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self._thread.join()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        path = self.path.partition("?")[0]
        [(field, answer)] = [value for end, value in _ENDPOINTS.items() if path.endswith(end)]
        # The question follows any recalled text, which may quote an earlier one.
        newest = json.dumps(body[field][-1]).rpartition("\\n")[2]
        content = json.dumps(answer(next(self.server.numbers), "Weather in" in newest)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
