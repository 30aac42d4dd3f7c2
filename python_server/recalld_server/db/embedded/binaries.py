"""Finding PostgreSQL's programs, and installing them on first use."""

import fcntl
import logging
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from recalld_server.db.embedded.child import Child, plain_environment
from recalld_server.errors import StartupError

log = logging.getLogger(__name__)

MAJOR_VERSION = 18
_PACKAGES = (f"postgresql {MAJOR_VERSION}.*", "pgvector")
_WAYS_AROUND = "name an installed PostgreSQL with --postgres-bin, or use --database-url."


def find_postgres(postgres_bin: str = "") -> Path:
    """The folder that holds `postgres` and `initdb`."""
    if postgres_bin:
        folder = Path(postgres_bin).expanduser().resolve()
        if not _has_programs(folder):
            raise StartupError(f"--postgres-bin: {folder} doesn't hold `postgres` and `initdb`")
        return folder
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser().resolve() / "recalld"
    prefix = cache / f"postgresql-{MAJOR_VERSION}-{sys.platform}-{platform.machine()}"
    if not _has_programs(prefix / "bin"):
        try:
            cache.mkdir(parents=True, exist_ok=True)
            with (cache / "install.lock").open("ab") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not _has_programs(prefix / "bin"):
                    _install(prefix)
        except OSError as error:
            raise StartupError(
                f"could not install PostgreSQL in {cache}: {error.strerror}."
                f" Set XDG_CACHE_HOME to a writable folder, {_WAYS_AROUND}"
            ) from error
    return prefix / "bin"


def major_version(bin_dir: Path) -> int:
    result = subprocess.run(
        [bin_dir / "postgres", "--version"],
        capture_output=True,
        text=True,
        errors="replace",
        env=plain_environment(),
    )
    if version := re.search(r"\(PostgreSQL\) (\d+)", result.stdout):
        return int(version[1])
    raise StartupError(f"{bin_dir / 'postgres'} doesn't run: {result.stderr.strip()}")


def _has_programs(folder: Path) -> bool:
    return all(os.access(folder / name, os.X_OK) for name in ("postgres", "initdb"))


def _install(prefix: Path) -> None:
    """The prefix appears whole or not at all."""
    log.info("installing PostgreSQL %d and pgvector in %s (once only)", MAJOR_VERSION, prefix)
    for unfinished in prefix.parent.glob("download-*"):
        shutil.rmtree(unfinished, ignore_errors=True)
    with (
        tempfile.TemporaryDirectory(prefix="download-", dir=prefix.parent) as work,
        tempfile.TemporaryFile(dir=work) as output,
    ):
        script = Path(__file__).with_name("download.py")
        command: list[str | Path] = [sys.executable, "-P", script, work, prefix, *_PACKAGES]
        if Child(command, output, stop_signal=signal.SIGTERM, environment=os.environ).wait():
            output.seek(0)
            # A proxy's or mirror's URL may hold a password.
            reason = re.sub(r"//[^/\s]*@", "//", output.read().decode(errors="replace").strip())
            raise StartupError(
                f"could not download PostgreSQL from conda-forge ({reason[-500:]})."
                f" Check the network and try again, {_WAYS_AROUND}"
            )
        shutil.rmtree(prefix, ignore_errors=True)  # What a cache cleaner left of an earlier one.
        (Path(work) / "prefix").rename(prefix)
