"""What a noisy org does in `benchmarks.neighbours`. Each load runs in a process of its own.

A load is a generator. It prepares its data, yields, runs, and yields the statuses that it got.
"""

import json
import random
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import grpc
import psycopg
from google.protobuf.message_factory import GetMessageClass

from benchmarks.slow_provider import FAILING_TEXT
from recalld.v1 import context_pb2, memory_store_pb2, persistent_memory_pb2

MIB = 1024 * 1024
ORG = "noisy"
_METHODS = {
    method.name: method
    for module in (context_pb2, memory_store_pb2, persistent_memory_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}
_WORDS = ["train", "hotel", "aisle", "dinner", "invoice", "garden", "doctor", "piano", "winter"]
Steps = Iterator[Counter[str] | None]


class Client:
    """Calls an RPC by name, with no retries."""

    def __init__(self, address: str) -> None:
        options = [("grpc.enable_retries", 0), ("grpc.max_receive_message_length", -1)]
        self.channel = grpc.insecure_channel(address, options)

    def prepare(self, name: str, **fields: Any) -> Callable[[], Any]:
        """A function that makes the call. It returns the reply, or a stream's iterator."""
        method = _METHODS[name]
        shape = "unary_stream" if method.server_streaming else "unary_unary"
        stub = getattr(self.channel, shape)(
            f"/{method.containing_service.full_name}/{name}",
            response_deserializer=GetMessageClass(method.output_type).FromString,
        )
        request = GetMessageClass(method.input_type)(**fields).SerializeToString()
        return partial(stub, request, timeout=120)

    def call(self, name: str, **fields: Any) -> Any:
        return _finish(self.prepare(name, **fields))


def _finish(call: Callable[[], Any]) -> Any:
    reply = call()
    return list(reply) if isinstance(reply, Iterator) else reply


def _status(call: Callable[[], Any]) -> str:
    try:
        _finish(call)
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def _in_order(*calls: Callable[[], Any]) -> Steps:
    yield None
    yield Counter(map(_status, calls))


def _session(name: str = "s", user: str = "u") -> dict[str, str]:
    return {"org_id": ORG, "user_id": user, "session_id": name}


def _ingest(client: Client, texts: Iterable[str], **session: str) -> Callable[[], Any]:
    messages = [{"role": "user", "content": text} for text in texts]
    return client.prepare("Ingest", session=_session(**session), messages=messages)


def _prose(characters: int, seed: int = 0) -> str:
    return " ".join(random.Random(seed).choices(_WORDS, k=characters // 5))[:characters]


def _get_context(client: Client) -> Callable[[], Any]:
    return client.prepare("GetContext", session=_session(), max_tokens=2000)


def combining_marks(client: Client, _: str) -> Steps:
    search = client.prepare("Search", session=_session(), query="a")
    return _in_order(_ingest(client, ["a" + "\u0316\u0301" * 50_000]), search, _get_context(client))


def stalled_readers(client: Client, _: str) -> Steps:
    # The bulk is in payloads, so that no embedding is left over from the preparation.
    payload = json.dumps({"role": "user", "content": "Hello", "padding": "x" * 100_000})
    for _batch in range(10):
        client.call("Ingest", session=_session(), messages=[{"payload_json": payload}] * 20)
    client.call("Flush", session=_session())
    hydrate = client.prepare("Hydrate", session=_session())
    yield None
    streams = [hydrate() for _stream in range(512)]
    time.sleep(6)
    yield Counter(stream.code().name if stream.done() else "stalled" for stream in streams)


def slow_write(client: Client, database_url: str) -> Steps:
    """The slow write is a transaction that holds the scope's row, as another replica's would."""
    _ingest(client, ["Hello"])()
    pushes = [_ingest(client, ["Hello again"], name=f"s{number}") for number in range(16)]
    yield None
    with ThreadPoolExecutor(len(pushes)) as threads:
        with psycopg.connect(database_url) as holder:
            holder.execute("SELECT FROM scopes WHERE org_id = %s FOR NO KEY UPDATE", [ORG])
            statuses = threads.map(_status, pushes)
            time.sleep(6)
        yield Counter(statuses)


def unmatched_results(client: Client, _: str) -> Steps:
    def message(role: str, blocks: list[dict[str, Any]]) -> dict[str, str]:
        return {"payload_json": json.dumps({"role": role, "content": blocks})}

    calls = [
        message("assistant", [{"type": "tool_use", "id": f"call{n}", "name": "f", "input": {}}])
        for n in range(2000)
    ]
    for start in (0, 1000):
        client.call("Ingest", session=_session(), messages=calls[start : start + 1000])
    blocks = [{"type": "tool_result", "tool_use_id": f"x{n}", "content": ""} for n in range(12_000)]
    results = [message("user", blocks)]
    return _in_order(client.prepare("Ingest", session=_session(), messages=results))


def chinese_text(client: Client, _: str) -> Steps:
    source, characters = random.Random(0), [chr(0x4E00 + number) for number in range(3000)]
    texts = ["".join(source.choices(characters, k=MIB // 3)) for _text in range(4)]
    return _in_order(_ingest(client, texts))


def latin_text(client: Client, _: str) -> Steps:
    return _in_order(_ingest(client, [_prose(MIB, seed) for seed in range(15)]))


def large_filter(client: Client, _: str) -> Steps:
    scope = {"org_id": ORG, "user_id": "u"}
    client.call("Remember", scope=scope, memory={"content": "Prefers aisle seats"})
    tags = [f"tag-{number:08}" for number in range(MIB)]
    return _in_order(client.prepare("Recall", scope=scope, query="seats", filter={"tags": tags}))


def blank_lines(client: Client, _: str) -> Steps:
    return _in_order(_ingest(client, ["-\n" * (MIB // 2)]), _get_context(client))


def many_users(client: Client, _: str) -> Steps:
    turns = [_ingest(client, [_prose(80, n), _prose(200, n)], user=f"u{n}") for n in range(300)]
    yield None
    with ThreadPoolExecutor(32) as threads:
        sent = []
        for turn in turns:
            sent.append(threads.submit(_status, turn))
            time.sleep(1 / 20)
    yield Counter(status.result() for status in sent)


def large_ingest(client: Client, _: str) -> Steps:
    batches = ([_prose(120, 1000 * batch + n) for n in range(1000)] for batch in range(8))
    return _in_order(*(_ingest(client, texts) for texts in batches))


def failing_text(client: Client, _: str) -> Steps:
    return _in_order(_ingest(client, ["Hello", FAILING_TEXT, "Goodbye"]))


@dataclass(frozen=True)
class Load:
    steps: Callable[[Client, str], Steps]
    # Whether the server embeds through `slow_provider`, and not with the default model.
    remote: bool = False


LOADS = {
    "marks": Load(combining_marks),
    "stalled": Load(stalled_readers),
    "lock": Load(slow_write),
    "results": Load(unmatched_results),
    "chinese": Load(chinese_text),
    "latin": Load(latin_text),
    "filter": Load(large_filter),
    "lines": Load(blank_lines),
    "users": Load(many_users, remote=True),
    "backlog": Load(large_ingest, remote=True),
    "model": Load(large_ingest),
    "failing": Load(failing_text, remote=True),
}
