"""Clearing what a killed server or postmaster left on a data folder. Hold its lock first."""

import contextlib
import os
import re
import signal
import time
from pathlib import Path

import psutil

from recalld_server.db.embedded.folder import DataFolder
from recalld_server.errors import StartupError

_STOP_TIMEOUT_SECONDS = 20


def cluster_name(folder: DataFolder) -> str:
    """Every process of the folder shows this in its title. A copy of the folder has another."""
    status = folder.path.stat()
    return f"recalld-{status.st_dev:x}-{status.st_ino:x}"


def pid_file_lines(folder: DataFolder) -> list[str]:
    try:
        return (folder.cluster / "postmaster.pid").read_text(errors="replace").splitlines()
    except FileNotFoundError:
        return []


def clear_leftovers(folder: DataFolder) -> None:
    name = cluster_name(folder)
    postmaster = re.compile(rf"/.*/postgres -c cluster_name={name} -D ")
    any_process = re.compile(rf"{postmaster.pattern}|postgres: {name}: ")
    # A clean shutdown avoids a recovery. Backends without a postmaster have to be killed:
    # no new postmaster starts while they hold the shared memory.
    _end(postmaster, signal.SIGINT)
    if not _end(any_process, signal.SIGKILL):
        raise StartupError(f"an earlier PostgreSQL on {folder.path} won't stop")

    # PostgreSQL trusts its lock files while any process, even a zombie, has the pid in them.
    pid = "".join(pid_file_lines(folder)[:1])
    if pid.isdecimal() and _may_serve(int(pid), folder.cluster):
        raise StartupError(
            f"the data folder {folder.path} is in use by a PostgreSQL that recalld didn't start"
            f" (process {pid}). Stop that one first."
        )
    (folder.cluster / "postmaster.pid").unlink(missing_ok=True)
    folder.remove_socket_files()


def _end(title: re.Pattern[str], how: signal.Signals) -> bool:
    deadline = time.monotonic() + _STOP_TIMEOUT_SECONDS
    signalled: set[int] = set()
    while pids := {pid for pid, command in _commands().items() if title.match(command)}:
        if time.monotonic() > deadline:
            return False
        for pid in pids - signalled:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, how)
        signalled |= pids
        time.sleep(0.02)
    return True


def _may_serve(pid: int, cluster: Path) -> bool:
    command = _commands().get(pid, "")
    if "cluster_name=recalld-" in command:  # It is another folder's, since ours have ended.
        return False
    if not re.match(r"(.*/)?(postgres|postmaster)( |$)", command):
        return False
    try:
        return cluster.samefile(psutil.Process(pid).cwd())
    except (OSError, psutil.Error):
        return True


def _commands() -> dict[int, str]:
    """The command line of every process. A zombie's is empty."""
    return {
        each.pid: " ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"])
    }
