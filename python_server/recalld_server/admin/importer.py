"""Import: follows the order of an export's records, and commits them in runs of bounded size."""

import hashlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from recalld.v1 import admin_pb2 as api
from recalld.v1 import export_pb2 as pb
from recalld.v1.memory_pb2 import Memory, Store
from recalld_server.admin.export import FORMAT_VERSION, count_record
from recalld_server.admin.import_memories import MemoryImport, import_store, tally
from recalld_server.admin.import_sessions import SessionImport
from recalld_server.checks import check_identifier
from recalld_server.db.pool import Database
from recalld_server.db.scopes import ScopeRef
from recalld_server.embedders.service import Embeddings
from recalld_server.errors import check_limit, invalid
from recalld_server.sessions.drafts import MessageReader
from recalld_server.settings import MIB, Settings

_RUN_RECORDS = 500
_RUN_BYTES = 2 * MIB
# A run ends between turns or memories, unless one of them is this much larger than a run.
_OVERRUN = 16


@dataclass(slots=True)
class Importer:
    db: Database
    embeddings: Embeddings
    reader: MessageReader
    settings: Settings

    async def import_all(self, requests: AsyncIterator[api.ImportRequest]) -> api.ImportResponse:
        progress = None
        async for request in requests:
            progress = progress or _Progress(self, request.org_id)
            if request.org_id != progress.org:
                raise invalid("org_id", "must be the same in every batch", request.org_id)
            for record in request.records:
                await progress.take(record)
        if progress is None or not progress.finished:
            raise invalid("records", "must end with the trailer: the export is cut short")
        return progress.outcome


@dataclass
class _Progress:
    tools: Importer
    org: str
    outcome: api.ImportResponse = field(default_factory=api.ImportResponse)
    finished: bool = False
    _place: int = 0
    _seen: pb.RecordCounts = field(default_factory=pb.RecordCounts)
    _stores: dict[str, Store] = field(default_factory=dict)
    _images: dict[str, bytes] = field(default_factory=dict)
    _open: MemoryImport | SessionImport | None = None
    # How much of a run is waiting to be committed, from 0 to 1.
    _filled: float = 0.0

    async def take(self, record: pb.Record) -> None:
        kind = record.WhichOneof("value")
        name = f"records[{self._place}].{kind or 'value'}"
        if self.finished or kind is None or (kind == "header") != (self._place == 0):
            raise invalid(name, "is out of place: an export has a header, records and a trailer")
        self._place += 1
        count_record(self._seen, record)
        at_boundary = kind in ("memory", "turn") or bool(record.entry.depth)
        if self._open and self._filled >= (1 if at_boundary else _OVERRUN):
            await self._open.commit()
            self._filled = 0
        self._filled += max(1 / _RUN_RECORDS, record.ByteSize() / _RUN_BYTES)

        tools, settings = self.tools, self.tools.settings
        if kind == "header":
            if (version := record.header.format_version) != FORMAT_VERSION:
                raise invalid(f"{name}.format_version", f"must be {FORMAT_VERSION}", version)
        elif kind == "store":
            store, made = await import_store(tools.db, self.org, name, record.store, settings)
            self._stores[record.store.id] = store
            tally(self.outcome, "stores", made, 1)
        elif kind == "image":
            self._images[hashlib.sha256(record.image.data).hexdigest()] = record.image.data
            check_limit(name, len(self._images), settings.max_images, "images for one memory")
        elif kind == "memory":
            memories = await self._memories_of(name, record.memory)
            memories.add_memory(name, record.memory, self._images)
            self._images = {}
        elif kind == "revision" and isinstance(self._open, MemoryImport):
            self._open.add_revision(name, record.revision, self._images)
            self._images = {}
        elif kind == "session":
            await self._close()
            self._open = SessionImport(
                tools.db,
                tools.reader,
                tools.embeddings.epoch,
                self.org,
                name,
                record.session,
                self.outcome,
            )
        elif kind == "turn" and isinstance(self._open, SessionImport):
            self._open.add_turn(name, record.turn)
        elif kind == "entry" and isinstance(self._open, SessionImport):
            self._open.add_entry(name, record.entry)
        elif kind == "trailer":
            if record.trailer != self._seen:
                raise invalid(name, "must count the records before it: some are missing or extra")
            await self._close()
            self.finished = True
        else:
            raise invalid(name, "must come after the memory or session that it belongs to")

    async def _memories_of(self, name: str, memory: Memory) -> MemoryImport:
        check_identifier(f"{name}.user_id", memory.user_id)
        if (store := self._stores.get(memory.store_id)) is None:
            raise invalid(f"{name}.store_id", "must name a store before it", memory.store_id)
        scope, tools = ScopeRef.of_store(self.org, store.id, memory.user_id), self.tools
        if not (isinstance(self._open, MemoryImport) and self._open.scope == scope):
            await self._close()
            cap = store.max_memories or tools.settings.max_memories
            self._open = MemoryImport(
                tools.db, tools.embeddings, tools.settings, scope, cap, self.outcome
            )
        return self._open

    async def _close(self) -> None:
        if isinstance(self._open, SessionImport):
            await self._open.commit(last=True)
        elif self._open:
            await self._open.commit()
        self._open, self._filled = None, 0
