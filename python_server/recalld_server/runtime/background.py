"""Loops and threads that run beside the calls. A loop goes on after a step fails."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

from recalld_server.errors import CallError

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")
_PAUSE_AFTER_FAILURE = 1.0
_CANCEL_AGAIN_AFTER = 1.0

# The org whose call or job the running task works for. It decides whose turn that work takes.
current_org: ContextVar[str] = ContextVar("current_org", default="")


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


async def cancel_all(tasks: Iterable[asyncio.Task[None]]) -> None:
    """Cancels repeatedly: a library may ignore a cancellation, or raise an error in its place."""
    running = set(tasks)
    while running:
        for task in running:
            task.cancel()
        _, running = await asyncio.wait(running, timeout=_CANCEL_AGAIN_AFTER)


async def in_daemon_thread(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but a process that is stopping doesn't wait for the work."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


async def off_loop_if(heavy: bool, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """A thread keeps heavy work from stalling other calls, but costs more than light work does."""
    return await asyncio.to_thread(work, *args, **kwargs) if heavy else work(*args, **kwargs)
