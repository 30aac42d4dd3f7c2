"""Import, the one RPC that streams from the client."""

import asyncio
import time
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from typing import Any

import grpc

from recalld._models.admin import ImportResult, RecordCounts
from recalld._transport.executors import AsyncExecutor, BlockingExecutor
from recalld._transport.retry import Attempts, CallOptions
from recalld._wire.values import build, copy_fields, invalid
from recalld.errors import RecalldError
from recalld.v1.admin_pb2 import ImportRequest, ImportResponse
from recalld.v1.export_pb2 import Record

_BATCH_BYTES = 1 << 20
_BATCH_RECORDS = 500


class _Upload:
    """One attempt's batches. It keeps what the caller's iterator raises, which gRPC would hide."""

    def __init__(self, org_id: str) -> None:
        self._org_id = org_id
        self._batch = build(ImportRequest, org_id=org_id)
        self._bytes = 0
        self._failure: Exception | None = None

    def batches(self, records: Iterable[Record]) -> Iterator[ImportRequest]:
        try:
            for record in records:
                yield from self._add(record)
        except Exception as failure:
            self._failure = failure
        else:
            yield self._batch

    async def async_batches(self, records: AsyncIterable[Record]) -> AsyncIterator[ImportRequest]:
        try:
            async for record in records:
                for batch in self._add(record):
                    yield batch
        except Exception as failure:
            self._failure = failure
        else:
            yield self._batch

    def _add(self, record: Record) -> Iterator[ImportRequest]:
        if not isinstance(record, Record):
            raise invalid("records", "must hold Record messages", [record])
        size, count = record.ByteSize(), len(self._batch.records)
        if count == _BATCH_RECORDS or (count and self._bytes + size > _BATCH_BYTES):
            yield self._batch
            self._batch, self._bytes = ImportRequest(org_id=self._org_id), 0
        self._batch.records.append(record)
        self._bytes += size

    def result(self, reply: ImportResponse) -> ImportResult:
        if self._failure:
            raise self._failure
        return ImportResult(
            copy_fields(RecordCounts, reply.imported), copy_fields(RecordCounts, reply.skipped)
        )

    def pause_after(self, error: RecalldError, records: object, attempts: Attempts) -> float:
        if self._failure:
            raise self._failure from None
        if isinstance(records, (Iterator, AsyncIterator)):
            raise error from None  # What was consumed can't be sent again.
        return attempts.pause_after(error)


def upload(
    executor: BlockingExecutor, org_id: str, records: Iterable[Record], options: CallOptions
) -> ImportResult:
    attempts = Attempts(options, has_deadline=False)
    while True:
        executor.check_open()
        attempt = _Upload(org_id)
        try:
            batches = attempt.batches(records)
            reply = executor.stubs.admin.Import(batches, metadata=options.metadata)
        except grpc.RpcError as failure:
            time.sleep(attempt.pause_after(executor.error(failure), records, attempts))
        else:
            return attempt.result(reply)


async def upload_async(
    executor: AsyncExecutor,
    org_id: str,
    records: Iterable[Record] | AsyncIterable[Record],
    options: CallOptions,
) -> ImportResult:
    attempts = Attempts(options, has_deadline=False)
    while True:
        attempt = _Upload(org_id)
        admin: Any = executor.stubs.admin
        batches = (
            attempt.async_batches(records)
            if isinstance(records, AsyncIterable)
            else attempt.batches(records)
        )
        try:
            reply = await admin.Import(batches, metadata=options.metadata)
        except grpc.RpcError as failure:
            await asyncio.sleep(attempt.pause_after(executor.error(failure), records, attempts))
        else:
            return attempt.result(reply)
