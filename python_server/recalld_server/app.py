"""The one place where the server's parts are put together."""

import asyncio

from recalld_server.admin.import_check import ImportCheck
from recalld_server.admin.importer import Importer
from recalld_server.admin.info import server_info
from recalld_server.admin.keys import ApiKeys
from recalld_server.admin.upkeep import sweep
from recalld_server.admin.usage import USAGE_INTERVAL, save_all_usage
from recalld_server.background import repeat
from recalld_server.context.assemble import Assembler
from recalld_server.context.prompts.cache import WindowCache
from recalld_server.context.reads import ContextReads
from recalld_server.context.retrieval import Services
from recalld_server.context.search import ENTRIES, ConversationSearch
from recalld_server.db.pool import Database
from recalld_server.db.scopes import ScopeRef
from recalld_server.events.order import tidy
from recalld_server.events.reads import SAVE_INTERVAL, ReadLog
from recalld_server.events.watching import POLL_INTERVAL, Watchers
from recalld_server.extraction.service import Extraction
from recalld_server.extraction.verdicts import VerdictCheck
from recalld_server.memories.accesses import FLUSH_INTERVAL, AccessLog
from recalld_server.memories.reads import MemoryReads
from recalld_server.memories.recall import MEMORIES, Recall
from recalld_server.memories.similar import SimilarMemories
from recalld_server.memories.stores import Stores
from recalld_server.memories.updates import MemoryUpdates
from recalld_server.memories.writes import MemoryWrites
from recalld_server.profile.service import Profiles
from recalld_server.providers.embedders.calibration import Calibration
from recalld_server.providers.embedders.service import Embeddings
from recalld_server.providers.extractors.base import Extractor
from recalld_server.providers.rerankers.base import Reranker
from recalld_server.providers.tokens import TokenCounter
from recalld_server.redaction.redactor import Redactor
from recalld_server.redaction.text import TextRedactor
from recalld_server.search.engine import SearchEngine
from recalld_server.search.index.cache import IndexCache
from recalld_server.search.reranking import Reranking
from recalld_server.search.sources.large_rows import LargeRowCopier
from recalld_server.sessions.append import Appended
from recalld_server.sessions.backlog import Backlog
from recalld_server.sessions.drafts import MessageReader
from recalld_server.sessions.forks import Forker
from recalld_server.sessions.session import SessionRef
from recalld_server.sessions.writes import SessionWrites
from recalld_server.settings import Settings
from recalld_server.summaries.compaction import Compactor
from recalld_server.summaries.summarizers.registry import Summarizers
from recalld_server.summaries.summarizing import Summarizing
from recalld_server.text.languages import set_language
from recalld_server.upgrades.rederive import Rederiver


class App:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        embeddings: Embeddings,
        count: TokenCounter,
        reranker: Reranker | None,
        extractor: Extractor | None,
    ) -> None:
        set_language(settings.language)
        self.settings = settings
        self.db = db
        self.embeddings = embeddings
        self.summarizers = Summarizers(settings, count)
        self.cache = IndexCache(db, embeddings, settings)
        self.accesses = AccessLog(db, self.cache)
        self.reranking = Reranking(reranker, settings) if reranker else None
        calibration = Calibration(embeddings)
        engine = SearchEngine(db, embeddings, self.cache, calibration, self.reranking)
        reader = MessageReader(settings, count, embeddings.dimensions)
        self._large_rows = LargeRowCopier(
            db,
            lambda is_store: MEMORIES if is_store else ENTRIES,
            min_rows=max(self.cache.max_rows, settings.hnsw_min_rows),
            embedder_number=embeddings.embedder_number,
        )

        self.stores = Stores(db, settings)
        similar = SimilarMemories(embeddings, calibration, engine)
        self.memory_writes = MemoryWrites(db, embeddings, self.cache, similar, settings)
        self.memory_updates = MemoryUpdates(db, embeddings, self.cache, settings)
        self.memory_reads = MemoryReads(db, settings)
        self.recall = Recall(db, embeddings, engine, self.accesses, settings)

        self.session_writes = SessionWrites(db, reader, embeddings, self._after_append, settings)
        self.forker = Forker(db, embeddings.embedder_number, self._after_append, settings)
        self.profiles = Profiles(db, embeddings, settings)
        self.backlog = Backlog(db, embeddings, self._after_embedding)
        rederiver = Rederiver(db, embeddings, reader, count, self.cache.note_write)
        self.job_workers = [self.backlog.worker, rederiver.worker, self.profiles.finder.worker]
        check = VerdictCheck(embeddings, calibration, self.profiles.classifier)
        self.extraction = Extraction(db, check, extractor, count, settings, self.cache.note_write)
        self.job_workers += self.extraction.workers

        self.search = ConversationSearch(db, embeddings, engine, self.profiles, settings)
        self.context_reads = ContextReads(db, count)
        self.compactor = Compactor(db, self.summarizers, count, settings)
        self.job_workers.append(self.compactor.worker)
        self.redactor = Redactor(db, reader, settings, self.cache.note_write, self._after_redaction)
        self.text_redactor = TextRedactor(self.redactor, embeddings)
        self.assembler = Assembler(
            Services(db, embeddings, calibration, engine, self.accesses, self.profiles, settings),
            count,
            WindowCache(db),
        )
        self.summarizing = Summarizing(self.summarizers, count, settings)

        self.info = server_info(settings, embeddings.embedder, reranker, self.summarizers.names)
        if extractor:
            self.info.extractor.name, self.info.extractor.model = extractor.name, extractor.model
        self.keys = ApiKeys(db, settings)
        self.watchers = Watchers(db)
        self.reads = ReadLog(db)
        self.import_check = ImportCheck(reader, embeddings.dimensions, settings)
        self.importer = Importer(db, embeddings, reader, self.redactor, settings)
        self.oidc = None
        if settings.oidc_issuer:
            from recalld_server.admin.oidc import Oidc  # It is slow to load.

            self.oidc = Oidc(settings)

    def start_background_work(self) -> list[asyncio.Task[None]]:
        interval, cache = self.settings.upkeep_interval, self.cache
        work = [
            *(worker.run() for worker in self.job_workers),
            repeat("saving usage", lambda: save_all_usage(self.db), USAGE_INTERVAL),
            repeat("saving access times", self.accesses.flush, FLUSH_INTERVAL),
            repeat("clean-up", lambda: sweep(self.db), interval),
            repeat("saving reads", self.reads.save, SAVE_INTERVAL),
            repeat("following events", self.watchers.poll, POLL_INTERVAL),
            repeat("tidying events", lambda: tidy(self.db, self.settings.event_days), interval),
            repeat("updating the cache", cache.work_ahead, interval, cache.has_work),
            repeat("checking the cache", cache.drop_deleted, interval),
            repeat("checking the cache of profiles", self.profiles.cache.drop_changed, interval),
            repeat("checking the cache of windows", self.assembler.windows.drop_changed, interval),
            repeat("indexing large scopes", self._large_rows.copy_some, interval),
        ]
        if self.oidc:
            work.append(self.oidc.issuer.follow())
        return [asyncio.create_task(job) for job in work]

    def _after_embedding(self, scope: ScopeRef) -> None:
        self.cache.note_write(scope)
        self.profiles.finder.worker.wake.set()

    def _after_redaction(self) -> None:
        self.backlog.worker.wake.set()
        self.compactor.worker.wake.set()

    def _after_append(self, session: SessionRef, appended: Appended) -> None:
        self.cache.note_write(session.scope)
        if appended.needs_embedding:
            self.backlog.worker.notify(session.scope)
        elif session.scope.user:
            self.profiles.finder.worker.wake.set()
        self.compactor.consider(session, appended.active_entries, appended.active_tokens)
