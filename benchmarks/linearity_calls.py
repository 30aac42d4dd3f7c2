"""The calls that `benchmarks.linearity` measures, in the order in which they must be made."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import grpc

from benchmarks import texts
from recalld.v1 import admin_pb2 as admin
from recalld.v1 import context_pb2 as context
from recalld.v1 import memory_store_pb2 as store
from recalld.v1 import persistent_memory_pb2 as log
from recalld.v1.admin_pb2_grpc import AdminServiceStub
from recalld.v1.common_pb2 import RECALL_MODE_MATCH, Entry, Session
from recalld.v1.context_pb2_grpc import ContextServiceStub
from recalld.v1.memory_pb2 import Memory, MemoryFilter, MetadataCondition, Part, Scope
from recalld.v1.memory_store_pb2_grpc import MemoryStoreServiceStub
from recalld.v1.persistent_memory_pb2_grpc import PersistentMemoryServiceStub

TOOL_RESULTS = "tool results"
KINDS = [*texts.KINDS, TOOL_RESULTS]
# At scale 10, these are near the limits of a text, a query and a request.
_TEXT_BYTES, _QUERY_BYTES, _BATCH_TEXTS = 100_000, 800, 4
_CALLS, _RESULTS = 200, 1200
_FORMATS = {
    "Assemble": context.CONTEXT_FORMAT_UNSPECIFIED,
    "Prompt": context.CONTEXT_FORMAT_ANTHROPIC,
}
_QUESTION = "What did it say about the price of bado?"


@dataclass(frozen=True)
class Call:
    name: str
    # The bytes that it sends, or for a read the stored bytes that it works on.
    size: int
    run: Callable[[], object]
    # It writes what later calls work on.
    is_needed: bool = False


def calls_on(channel: grpc.Channel, kind: str, scale: int, seed: int, org: str) -> Iterator[Call]:
    calls = _Calls(channel, org)
    if kind == TOOL_RESULTS:
        yield from calls.on_tool_results(scale)
    else:
        text, *others = (
            texts.text_of_kind(kind, scale * _TEXT_BYTES, seed * 100 + place)
            for place in range(1 + _BATCH_TEXTS)
        )
        query = texts.text_of_kind(kind, scale * _QUERY_BYTES, seed * 100)
        yield from calls.on_memory(text, query)
        yield from calls.on_message(text, query)
        yield from calls.on_batches(others)


def _streamed(rpc: Callable[[Any], Iterator[Any]], request: Any) -> Callable[[], list[Any]]:
    return lambda: list(rpc(request))


class _Calls:
    def __init__(self, channel: grpc.Channel, org: str) -> None:
        self._org = org
        self._log = PersistentMemoryServiceStub(channel)
        self._store = MemoryStoreServiceStub(channel)
        self._context = ContextServiceStub(channel)
        self._admin = AdminServiceStub(channel)

    def on_memory(self, text: str, query: str) -> Iterator[Call]:
        scope, size = Scope(org_id=self._org, user_id="memory"), len(text.encode())
        memory = Memory(id="m", content="A document", parts=[Part(text=text)])
        remember = store.RememberRequest(scope=scope, memory=memory)
        yield Call("Remember", size, partial(self._store.Remember, remember), True)
        update = store.UpdateMemoryRequest(scope=scope, memory=Memory(id="m", content="A text"))
        update.update_mask.paths.append("content")
        yield Call("UpdateMemory", size, partial(self._store.UpdateMemory, update))
        recall = store.RecallRequest(scope=scope, query=query)
        yield Call("Recall", size, _streamed(self._store.Recall, recall))
        tests = [MetadataCondition(key=f"k{place}") for place in range(64)]
        for test in tests:
            test.value.string_value = text[: len(text) // len(tests)]
        recall = store.RecallRequest(scope=scope, query="a", filter=MemoryFilter(metadata=tests))
        yield Call("Recall, filter", size, _streamed(self._store.Recall, recall))
        assemble = context.AssembleContextRequest(
            session=self._session("memory"), query=f"document {query}", max_tokens=size // 50
        )
        yield Call("Assemble, memory", size, partial(self._context.AssembleContext, assemble))

    def on_message(self, text: str, query: str) -> Iterator[Call]:
        session, size = self._session("message"), len(text.encode())
        messages = [Entry(role="user", content=text)]
        push = log.PushTurnRequest(
            session=session, turn=log.Turn(messages=messages), request_id="r"
        )
        yield Call("PushTurn", size, self._embedded(self._log.PushTurn, push), True)
        yield from self._reads(session, size, query)
        payload = json.dumps({"role": "user", "content": text}, ensure_ascii=False)
        session, size = self._session("payload"), len(payload.encode())
        ingest = log.IngestRequest(session=session, messages=[Entry(payload_json=payload)])
        yield Call("Ingest, payload", size, self._embedded(self._log.Ingest, ingest))
        update = log.UpdateStateRequest(session=session)
        update.state_update.session.set_json["k"] = json.dumps(
            text[: len(text) // 2], ensure_ascii=False
        )
        yield Call("UpdateState", update.ByteSize(), partial(self._log.UpdateState, update))

    def on_batches(self, batch: list[str]) -> Iterator[Call]:
        messages = [Entry(role="user", content=text) for text in batch]
        ingest = log.IngestRequest(session=self._session("batch"), messages=messages)
        yield Call("Ingest", ingest.ByteSize(), self._embedded(self._log.Ingest, ingest))
        text, width = batch[0], 1000
        memories = [
            Memory(content=f"{at} {text[at : at + width]}") for at in range(0, len(text), width)
        ]
        scope = Scope(org_id=self._org, user_id="batch")
        remember = store.BatchRememberRequest(scope=scope, memories=memories)
        run = partial(self._store.BatchRemember, remember)
        yield Call("BatchRemember", remember.ByteSize(), run)

    def on_tool_results(self, scale: int) -> Iterator[Call]:
        session, calls = self._session("tools"), scale * _CALLS
        size = 0
        for first in range(0, calls, _CALLS):
            messages = [Entry(role="user", content="Look these up.")]
            for n in range(first, first + _CALLS):
                messages.append(Entry(payload_json=texts.tool_calls(range(n, n + 1))))
            ingest = log.IngestRequest(session=session, messages=messages)
            self._embedded(self._log.Ingest, ingest)()
            size += ingest.ByteSize()
        for name, first in (("Ingest, unmatched", calls), ("Ingest, matched", 0)):
            results = Entry(payload_json=texts.tool_results(range(first, first + scale * _RESULTS)))
            after = [Entry(role=role, content="Go on.") for role in ("assistant", "user")]
            ingest = log.IngestRequest(session=session, messages=[results, *after])
            yield Call(name, ingest.ByteSize(), self._embedded(self._log.Ingest, ingest), True)
            size += ingest.ByteSize()
        yield from self._reads(session, size, "got 7")

    def _reads(self, session: Session, size: int, query: str) -> Iterator[Call]:
        hydrate = log.HydrateRequest(session=session)
        yield Call("Hydrate", size, _streamed(self._log.Hydrate, hydrate))
        search = context.SearchRequest(session=session, query=query)
        yield Call("Search", size, _streamed(self._context.Search, search))
        search = context.SearchRequest(session=session, query=query, mode=RECALL_MODE_MATCH)
        yield Call("Search, match", size, _streamed(self._context.Search, search))
        # Both budgets cut a text at both sizes, since cutting costs more than taking it whole.
        for label, tokens in (("", size // 50), (", large", size // 6)):
            get = context.GetContextRequest(session=session, max_tokens=tokens)
            yield Call(f"GetContext{label}", size, partial(self._context.GetContext, get))
            for name, form in _FORMATS.items():
                assemble = context.AssembleContextRequest(
                    session=session, query=_QUESTION, max_tokens=tokens, format=form
                )
                yield Call(f"{name}{label}", size, partial(self._context.AssembleContext, assemble))
        other = context.AssembleContextRequest(session=session, query=query, max_tokens=size // 50)
        other.session.session_id = "other"
        yield Call("Assemble, quoted", size, partial(self._context.AssembleContext, other))
        yield from self._transfer(session, size)
        yield from self._rewrites(session, size)

    def _transfer(self, session: Session, size: int) -> Iterator[Call]:
        pages: list[admin.ExportResponse] = []
        export = admin.ExportRequest(org_id=self._org, user_id=session.user_id)
        yield Call("Export", size, lambda: pages.extend(self._admin.Export(export)), True)
        copy = Session(org_id=f"{self._org}-copy", user_id=session.user_id)
        requests = [admin.ImportRequest(org_id=copy.org_id, records=page.records) for page in pages]

        def load() -> None:
            self._admin.Import(iter(requests))
            self._log.Flush(log.FlushRequest(session=copy))

        yield Call("Import", size, load)

    def _rewrites(self, session: Session, size: int) -> Iterator[Call]:
        messages = [Entry(role="user", content=f"Message {n}.") for n in range(20)]
        self._embedded(self._log.Ingest, log.IngestRequest(session=session, messages=messages))()
        compact = context.CompactRequest(
            session=session, policy=context.CompactionPolicy(threshold=2, fresh_tail=0)
        )
        yield Call("Compact", size, self._embedded(self._context.Compact, compact))
        redact = log.RedactMessagesRequest(session=session, ids=[1])
        yield Call("RedactMessages", size, partial(self._log.RedactMessages, redact))

    def _session(self, user: str) -> Session:
        return Session(org_id=self._org, user_id=user, session_id="s")

    def _embedded(self, rpc: Callable[[Any], object], request: Any) -> Callable[[], object]:
        """The write, and then the embedding that follows it."""
        return lambda: (rpc(request), self._log.Flush(log.FlushRequest(session=request.session)))
