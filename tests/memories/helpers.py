"""Short ways to say what the memory tests say often."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import grpc
from google.protobuf.json_format import ParseDict
from google.protobuf.struct_pb2 import Value

from tests.support.api import detail
from tests.support.databases import sql
from tests.support.servers import eventually

MIB = 1024 * 1024
WIDTH = 384
HYBRID, SEMANTIC, KEYWORD, MATCH = MODES = [
    f"RECALL_MODE_{name}" for name in ("HYBRID", "SEMANTIC", "KEYWORD", "MATCH")
]
PNG = b"\x89PNG\r\n\x1a\n"
PAST = datetime(2020, 1, 1, tzinfo=UTC)
# Long enough for a busy machine to read a memory before it expires.
_MOMENT = timedelta(seconds=4)


def remember(api, scope, content="a note", **fields):
    return api.Remember(scope=scope, memory={"content": content, **fields}).memory


def remember_all(api, scope, memories):
    """Takes memories, or a mapping from ids to contents."""
    if isinstance(memories, dict):
        memories = [{"id": name, "content": content} for name, content in memories.items()]
    return [
        result
        for start in range(0, len(memories), 1000)
        for result in api.BatchRemember(
            scope=scope, memories=memories[start : start + 1000], timeout=120
        ).results
    ]


def notes(count, prefix="m", **fields):
    return [{"id": f"{prefix}{n}", "content": f"note {n}", **fields} for n in range(count)]


def get(api, scope, memory_id, **fields):
    return api.GetMemory(scope=scope, id=memory_id, **fields).memory


def count(api, scope):
    return api.CountActive(scope=scope).count


def recalled(api, scope, query="", **fields):
    return [hit.memory.id for hit in api.recall(scope, query, **fields)]


def total(api, scope, query="", **fields):
    return api.Recall(scope=scope, query=query, **fields)[0].total


def pages(rpc, **fields):
    cursor = ""
    while True:
        yield (page := rpc(cursor=cursor, **fields))
        if not (cursor := page.next_cursor):
            return


def listed(api, scope, limit=1000, **fields):
    found = pages(api.ListMemories, scope=scope, limit=limit, **fields)
    return [memory.id for page in found for memory in page.memories]


def in_new_store(api, scope, name="second", **fields):
    store = api.CreateStore(org_id=scope["org_id"], name=name, **fields).store
    return {**scope, "store_id": store.id}


def image(data=PNG, media_type="image/png"):
    return {"image": {"data": data, "media_type": media_type}}


def vector(*leading, width=WIDTH):
    return [*leading, *[0.0] * (width - len(leading))]


def where(key, op, value):
    return {"key": key, "op": f"COMPARISON_{op}", "value": ParseDict(value, Value())}


def in_a_moment():
    return datetime.now(UTC) + _MOMENT


def sleep_until(instant):
    time.sleep(max(instant.timestamp() - time.time(), 0) + 0.01)


def at_once(call, times):
    """Runs `call(n)` in parallel. Each outcome is its result, or its error's reason."""

    def outcome(number):
        try:
            return call(number)
        except grpc.RpcError as error:
            return detail(error).reason.removeprefix("ERROR_REASON_")

    with ThreadPoolExecutor(times) as pool:
        return list(pool.map(outcome, range(times)))


def reasons(outcomes):
    return [outcome for outcome in outcomes if isinstance(outcome, str)]


def wait_until_indexed(database_url, scope, timeout=60):
    """Until HNSW and the term index have every change to the scope's memories."""
    caught_up = """
        SELECT 1 FROM scopes s JOIN large_scopes l ON l.org_id = s.org_id AND l.scope_id = s.id
        WHERE s.org_id = %(org_id)s AND s.user_id = %(user_id)s AND s.store_id IS NOT NULL
        AND l.version = s.version
    """
    eventually(lambda: sql(database_url, caught_up, scope), timeout=timeout)
