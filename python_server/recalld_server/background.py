"""Work that runs beside the calls, and must outlive its own failures."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar

from recalld_server.errors import CallError

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")
_PAUSE_AFTER_FAILURE = 1.0


async def repeat(
    name: str,
    step: Callable[[], Awaitable[object]],
    interval: float,
    wake: asyncio.Event | None = None,
) -> None:
    """Runs `step` after each `interval`, or sooner on `wake`, and again while it returns true."""
    wake = wake or asyncio.Event()
    while True:
        with suppress(TimeoutError):
            async with asyncio.timeout(interval):
                await wake.wait()
        wake.clear()
        try:
            while await step():
                pass
        except CallError as error:
            log.warning("%s is held up: %s", name, error)
            await asyncio.sleep(_PAUSE_AFTER_FAILURE)
        except Exception:
            log.exception("%s failed", name)
            await asyncio.sleep(_PAUSE_AFTER_FAILURE)


async def off_loop_if(heavy: bool, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """A thread keeps heavy work from stalling other calls, but costs more than light work does."""
    return await asyncio.to_thread(work, *args, **kwargs) if heavy else work(*args, **kwargs)
