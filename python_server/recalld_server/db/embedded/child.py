"""A program that ends when this process does, and not before."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

# Its input closes when this process ends, however it ends. Unlike a parent-death signal, that
# works on macOS too, and doesn't depend on which thread started the child.
_WATCHDOG = 'read _; kill -"$1" "$2"'


def plain_environment() -> dict[str, str]:
    """No secret of the server's, and no PG* variable that would redirect PostgreSQL."""
    names = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
    return {"LC_ALL": "C", "TZ": "UTC"} | {
        key: os.environ[key] for key in names if key in os.environ
    }


class Child:
    """It has a session of its own, so Ctrl-C on the terminal doesn't reach it."""

    def __init__(
        self,
        command: Sequence[str | Path],
        output: IO[bytes],
        *,
        stop_signal: signal.Signals,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd="/",
            env=plain_environment() if environment is None else environment,
            start_new_session=True,
        )
        self._stop_signal = stop_signal
        signal_name = stop_signal.name.removeprefix("SIG")
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "recalld-watchdog", signal_name, str(self.process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={},
            start_new_session=True,
        )

    def wait(self) -> int:
        """The exit status. If the wait is interrupted, the program is stopped."""
        try:
            return self.process.wait()
        finally:
            self.stop()

    def stop(self, timeout: float = 30) -> None:
        deadline = time.monotonic() + timeout
        while self.process.poll() is None and time.monotonic() < deadline:
            # More than once: a program that has only just started may still ignore it.
            self.process.send_signal(self._stop_signal)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(1)
        self.process.kill()
        self.process.wait()
        self._watchdog.kill()
        self._watchdog.communicate()
