"""Extraction's part of GetStats."""

from recalld.v1.extractor_pb2 import ExtractionStats
from recalld_server.db.pool import Executor
from recalld_server.extraction.progress import Progress
from recalld_server.sessions.session import SessionRef


async def extraction_stats(db: Executor, session: SessionRef) -> ExtractionStats | None:
    if not (session.scope.user and (progress := await Progress.read(db, session))):
        return None
    return ExtractionStats(
        unread_messages=await progress.count_messages(db, progress.untried + progress.failed),
        waiting_messages=await progress.count_messages(db, progress.waiting),
        failed_messages=await progress.count_messages(db, progress.failed),
        last_error=progress.record.last_error,
        usage=progress.record.usage,
    )
