"""Real `recalld serve` processes on loopback."""

import os
import selectors
import signal
import socket
import subprocess
import sys
import tempfile
import time
import weakref
from itertools import cycle, islice
from pathlib import Path

from tests.support.api import Api
from tests.support.databases import distribute_if_citus

RECALLD = [sys.executable, "-m", "recalld.cli"]
START_TIMEOUT = 120
HTTP = ("--http-listen", "127.0.0.1:0")


def clean_environment(**extra):
    own = {k: v for k, v in os.environ.items() if not k.startswith(("RECALLD_", "OTEL_"))}
    for_a_pooler = ("RECALLD_POOLER_PREPARES", "RECALLD_PREPARED_STATEMENTS")
    return own | {name: os.environ[name] for name in for_a_pooler if name in os.environ} | extra


def run_recalld(*arguments, env=None, timeout=120, **options):
    return subprocess.run(
        [*RECALLD, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=timeout,
        env=clean_environment(**(env or {})),
        **options,
    )


def is_taken(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return True
    return False


def _own_ports():
    """Apart from other test workers' and from those that the system hands out by itself."""
    worker = os.environ.get("PYTEST_XDIST_WORKER", "gw11").removeprefix("gw")
    number = int(os.environ.get("RECALLD_TEST_PORTS", worker))
    ports = range(20_000 + number % 12 * 1000, 32_000, 2)[:500]
    return islice(cycle(ports), os.getpid() % len(ports), None)


_PORTS = _own_ports()


def free_port():
    """It stays free until it is used, and so does the one after it."""
    return next(port for port in _PORTS if not (is_taken(port) or is_taken(port + 1)))


def eventually(check, timeout=20):
    """The first true result of `check`."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.05)
    return result


def ps(pid, column):
    command = ["ps", "-o", f"{column}=", "-p", str(pid)]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def has_ended(pid):
    return ps(pid, "stat")[:1] in ("", "Z")


class Server:
    """Later flags override earlier ones. A restart keeps the address.

    With `*HTTP` among the flags, `http_url` is its HTTP address, such as http://127.0.0.1:4000.
    """

    all = weakref.WeakSet()  # noqa: RUF012

    def __init__(self, *flags, database_url=None, env=None):
        Server.all.add(self)
        self.command = RECALLD
        self.database_url = database_url
        self.flags = ["--embedder", "hash", *map(str, flags)]
        self.env = clean_environment(**(env or {}))
        if database_url:
            self.env["RECALLD_DATABASE_URL"] = database_url
        self.address = f"127.0.0.1:{free_port()}"
        self.http_url = None
        self.process = None
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name) / "log"
        self._api = None

    @property
    def api(self):
        self._api = self._api or Api(self.address)
        return self._api

    @property
    def log(self):
        return self._log.read_text()

    def launch(self):
        if "--no-auto-migrate" not in self.flags:
            distribute_if_citus(self.database_url)
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                [*self.command, "serve", "--listen", self.address, *self.flags],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=self.env,
            )
        return self

    def wait_until_serving(self):
        with selectors.DefaultSelector() as selector:
            selector.register(self.process.stdout, selectors.EVENT_READ)
            line = self.process.stdout.readline() if selector.select(START_TIMEOUT) else ""
        if "serving on" not in line:
            self.kill()
            raise RuntimeError(f"the server did not start:\n{self.log}")
        self.address = line.split()[-1]
        if "--http-listen" in self.flags:
            self.http_url = self.process.stdout.readline().split()[-1]
        return self

    def start(self):
        return self.launch().wait_until_serving()

    def stop(self, how=signal.SIGTERM):
        """Returns the exit code."""
        if self._api:
            self._api.close()
            self._api = None
        if self.process.poll() is None:
            self.process.send_signal(how)
        try:
            return self.process.wait(40)
        finally:
            self.process.kill()
            self.process.stdout.close()

    def kill(self):
        return self.stop(signal.SIGKILL)

    def restart(self):
        self.stop()
        return self.start()

    def close(self):
        if self.process:
            self.stop()
        self._folder.cleanup()
