"""Starting PostgreSQL, keeping it running and stopping it."""

import contextlib
import logging
import shutil
import signal
import threading
from pathlib import Path
from typing import Self

from recalld_server.db.embedded import cluster
from recalld_server.db.embedded.account import Account, choose_account
from recalld_server.db.embedded.binaries import find_postgres
from recalld_server.db.embedded.child import Child
from recalld_server.db.embedded.folder import PORT, DataFolder, socket_url
from recalld_server.db.embedded.leftovers import clear_leftovers, cluster_name, pid_file_lines
from recalld_server.errors import StartupError

log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 10.0
_STATUS_LINE = 7  # Of postmaster.pid, where pg_ctl reads it too.


class EmbeddedPostgres:
    def __init__(self, data_dir: Path, *, postgres_bin: str = "") -> None:
        self._folder = DataFolder(data_dir)
        self._postgres_bin = postgres_bin
        self._command: list[str | Path] = []
        # Set by `start`. It stays the same when PostgreSQL is restarted after a crash.
        self.url = ""
        self._postmaster: Child | None = None
        self._stopping = threading.Event()
        self._held = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def pid(self) -> int:
        """The process id of the newest postmaster."""
        if self._postmaster is None:
            raise RuntimeError("the embedded PostgreSQL was not started")
        return self._postmaster.process.pid

    def start(self) -> None:
        """Returns when the database accepts connections."""
        with contextlib.ExitStack() as held:
            try:
                self._start(held)
            except OSError as error:
                raise StartupError(
                    f"could not start PostgreSQL in {self._folder.path}: {error}"
                ) from error
            self._held = held.pop_all()

    def stop(self) -> None:
        self._held.close()

    def _start(self, held: contextlib.ExitStack) -> None:
        folder = self._folder
        folder.lock(held)
        self._stopping.clear()
        bin_dir = find_postgres(self._postgres_bin)
        account = choose_account(bin_dir, folder.path, folder.cluster)
        clear_leftovers(folder)
        is_new = not cluster.has_cluster(folder)
        if is_new:
            cluster.create_cluster(folder, bin_dir, account)
        else:
            cluster.check_version(folder, bin_dir)
        account.take(folder.cluster)

        socket_dir = folder.make_socket_dir()
        held.callback(folder.remove_socket_dir)
        account.take(socket_dir)
        self.url = socket_url(socket_dir)
        self._command = self._postgres_command(bin_dir, account, socket_dir)
        held.callback(self._stop_postmaster)
        self._start_postmaster()

        if not cluster.has_pgvector(self.url):
            if is_new:  # It is empty, and would tie the folder to these programs' version.
                self._stop_postmaster()
                shutil.rmtree(folder.cluster)
            raise StartupError(
                f"the PostgreSQL in {bin_dir} has no pgvector extension. Install pgvector for it,"
                " or leave out --postgres-bin to have both downloaded."
            )

        supervisor = threading.Thread(target=self._supervise, name="postgres", daemon=True)
        supervisor.start()
        held.callback(supervisor.join)
        held.callback(self._stopping.set)

    def _postgres_command(
        self, bin_dir: Path, account: Account, socket_dir: Path
    ) -> list[str | Path]:
        quoted_socket_dir = str(socket_dir).replace('"', '""')
        return account.command(
            # Leftovers are recognised by how this begins.
            *(bin_dir / "postgres", "-c", f"cluster_name={cluster_name(self._folder)}"),
            *("-D", self._folder.cluster),
            "--listen_addresses=",
            f"--port={PORT}",
            f'--unix_socket_directories="{quoted_socket_dir}"',
            "--fsync=on",
        )

    def _start_postmaster(self) -> None:
        with self._folder.open_log() as output:
            # SIGINT is the fast shutdown, which doesn't wait for clients to leave.
            self._postmaster = Child(self._command, output, stop_signal=signal.SIGINT)
        # There is no time limit, because recovery takes as long as it takes.
        while not self._is_ready() and not self._stopping.wait(0.01):
            if self._postmaster.process.poll() is not None:
                raise self._folder.failure("PostgreSQL did not start")

    def _is_ready(self) -> bool:
        return [line.strip() for line in pid_file_lines(self._folder)[_STATUS_LINE:]] == ["ready"]

    def _stop_postmaster(self) -> None:
        if self._postmaster:
            self._postmaster.stop()
            if self._postmaster.process.returncode < 0:  # Killed: its backends may live on.
                with contextlib.suppress(StartupError, OSError):
                    clear_leftovers(self._folder)

    def _supervise(self) -> None:
        pause = _WATCH_SECONDS
        while not self._stopping.wait(pause):
            if self._postmaster is None or self._postmaster.process.poll() is None:
                continue
            log.warning("PostgreSQL ended (status %d)", self._postmaster.process.returncode)
            try:
                self._postmaster.stop()
                clear_leftovers(self._folder)
                self._start_postmaster()
            except (StartupError, OSError) as error:
                pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
                log.error("could not restart PostgreSQL, trying again in %.1f s: %s", pause, error)
            else:
                pause = _WATCH_SECONDS
                log.info("PostgreSQL restarted")
