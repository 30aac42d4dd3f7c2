"""Log lines, as text or JSON."""

import json
import logging
import sys
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from recalld_server.settings import Settings

trace_id: ContextVar[str] = ContextVar("trace_id", default="")


def _describe(error: BaseException) -> str:
    """Where it was raised, but not its message, which may quote a row or a request."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f"  {frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
    kind = f"{type(error).__module__}.{type(error).__name__} {getattr(error, 'sqlstate', '') or ''}"
    return "\n".join([kind.strip(), *lines])


def _without_reprs(record: logging.LogRecord) -> bool:
    """After its first line, asyncio's report shows a task's repr, with its exception's message."""
    record.msg, record.args = record.getMessage().partition("\n")[0], None
    return True


def _not_a_disconnect(record: logging.LogRecord) -> bool:
    """grpcio reports an error when a client leaves just as its reply is being sent."""
    return not (record.exc_info and type(record.exc_info[1]).__name__ == "ExecuteBatchError")


class TextFormatter(logging.Formatter):
    def formatException(self, ei: Any) -> str:
        return _describe(ei[1])


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if current := trace_id.get():
            line["trace_id"] = current
        if record.exc_info and record.exc_info[1]:
            line["error"] = _describe(record.exc_info[1])
        return json.dumps(line)


def configure_logging(settings: Settings) -> None:
    as_text = settings.log_format == "text" or (
        settings.log_format == "auto" and sys.stderr.isatty()
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        TextFormatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S")
        if as_text
        else JsonFormatter()
    )
    # Libraries log URLs and request bodies at their lower levels, so only ours go below warning.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("recalld_server").setLevel(settings.log_level.upper())
    logging.getLogger("psycopg").setLevel(logging.ERROR)
    logging.getLogger("asyncio").addFilter(_without_reprs)
    logging.getLogger("grpc._cython.cygrpc").addFilter(_not_a_disconnect)
    logging.captureWarnings(True)
