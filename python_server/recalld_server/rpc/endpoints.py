"""Each RPC's handler, and the least that a key needs to call it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from recalld.v1 import (
    admin_pb2,
    context_pb2,
    memory_store_pb2,
    persistent_memory_pb2,
    summarizer_pb2,
)
from recalld_server.app import App

SERVICES = [
    service
    for module in (memory_store_pb2, persistent_memory_pb2, context_pb2, summarizer_pb2, admin_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
]

READ, WRITE, ADMIN = admin_pb2.KEY_ROLE_READ, admin_pb2.KEY_ROLE_WRITE, admin_pb2.KEY_ROLE_ADMIN


@dataclass(frozen=True, slots=True)
class Endpoint:
    handler: Callable[..., Any]
    role: "admin_pb2.KeyRole.ValueType"
    # It affects all of an org's users, so a key that is bound to one may not call it.
    org_wide: bool = False
    # The handler takes the Caller after the request.
    with_caller: bool = False


def endpoints(app: App) -> dict[str, Endpoint]:
    return {
        "GetOrCreateDefaultStore": Endpoint(app.stores.get_or_create_default, WRITE),
        "CreateStore": Endpoint(app.stores.create, WRITE, org_wide=True),
        "GetStore": Endpoint(app.stores.get, READ),
        "ListStores": Endpoint(app.stores.list, READ),
        "UpdateStore": Endpoint(app.stores.update, WRITE, org_wide=True),
        "DeleteStore": Endpoint(app.stores.delete, ADMIN, org_wide=True),
        "Remember": Endpoint(app.memory_writes.remember, WRITE),
        "BatchRemember": Endpoint(app.memory_writes.batch_remember, WRITE),
        "GetMemory": Endpoint(app.memory_reads.get, READ),
        "GetImage": Endpoint(app.memory_reads.get_image, READ),
        "ListMemories": Endpoint(app.memory_reads.list, READ),
        "Recall": Endpoint(app.recall.recall, READ),
        "Forget": Endpoint(app.memory_writes.forget, WRITE),
        "CountActive": Endpoint(app.memory_reads.count_active, READ, with_caller=True),
        "GetHistory": Endpoint(app.memory_reads.get_history, READ),
        "RenewMemories": Endpoint(app.memory_writes.renew, WRITE),
        "ListPaths": Endpoint(app.memory_reads.list_paths, READ),
        "PushTurn": Endpoint(app.session_writes.push_turn, WRITE),
        "Ingest": Endpoint(app.session_writes.ingest, WRITE),
        "Hydrate": Endpoint(app.session_reads.hydrate, READ),
        "PopMessage": Endpoint(app.session_writes.pop_message, WRITE),
        "Clear": Endpoint(app.session_writes.clear, WRITE),
        "ListSessions": Endpoint(app.session_reads.list_sessions, READ),
        "GetStats": Endpoint(app.session_reads.get_stats, READ),
        "Flush": Endpoint(app.backlog.flush, READ),
        "Search": Endpoint(app.search.search, READ),
        "GetContext": Endpoint(app.window.get_context, READ),
        "GetContextEntries": Endpoint(app.window.get_entries, READ),
        "Compact": Endpoint(app.compactor.compact, WRITE),
        "Expand": Endpoint(app.window.expand, READ),
        "AssembleContext": Endpoint(app.assembler.assemble, READ),
        # It stores nothing, but may spend money on a model.
        "Summarize": Endpoint(app.summarizing.summarize, WRITE),
        "GetSummarizerInfo": Endpoint(app.summarizing.get_info, READ),
        "GetServerInfo": Endpoint(app.info.get, READ),
        "CreateApiKey": Endpoint(app.keys.create, ADMIN),
        "ListApiKeys": Endpoint(app.keys.list, ADMIN, with_caller=True),
        "RevokeApiKey": Endpoint(app.keys.revoke, ADMIN, with_caller=True),
        "Export": Endpoint(app.exporter.export, ADMIN),
        "Import": Endpoint(app.importer.import_all, ADMIN, org_wide=True),
        "Erase": Endpoint(app.eraser.erase, ADMIN),
    }
