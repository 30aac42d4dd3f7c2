"""Creating PostgreSQL's files, and checking that given programs can serve them."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import psycopg

from recalld_server.db.embedded.account import Account
from recalld_server.db.embedded.binaries import major_version
from recalld_server.db.embedded.child import Child
from recalld_server.db.embedded.folder import SUPERUSER, DataFolder
from recalld_server.errors import StartupError

_UNFINISHED_PREFIX = "recalld-initdb-"
_FIRST_WITH_BUILTIN_LOCALE = 17

# Written once, so that ALTER SYSTEM or an edit can change them.
_SETTINGS = """
# recalld's defaults
jit = off
shared_buffers = 256MB
max_connections = 200
max_wal_size = 2GB
maintenance_work_mem = 256MB
log_checkpoints = off
# Plans that were made while a table was tiny last until it is analysed again.
autovacuum_naptime = 15s
# Statements and error details would put stored text in the log.
log_min_error_statement = panic
log_error_verbosity = terse
"""


def create_cluster(folder: DataFolder, bin_dir: Path, account: Account) -> None:
    """The cluster appears whole or not at all."""
    for unfinished in folder.path.glob(f"{_UNFINISHED_PREFIX}*"):
        shutil.rmtree(unfinished, ignore_errors=True)
    options = [f"--username={SUPERUSER}", "--auth=trust", "--encoding=UTF8", "--locale=C"]
    # Neither locale comes from the system, whose upgrades would then corrupt text indexes.
    if major_version(bin_dir) >= _FIRST_WITH_BUILTIN_LOCALE:
        options += ["--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
    work = Path(tempfile.mkdtemp(prefix=_UNFINISHED_PREFIX, dir=folder.path))
    try:
        account.take(work)
        command = account.command(bin_dir / "initdb", "--pgdata", work, *options)
        with folder.open_log() as output:
            if Child(command, output, stop_signal=signal.SIGTERM).wait():
                raise folder.failure("could not create the database")
        with (work / "postgresql.conf").open("a") as config:
            config.write(_SETTINGS)
        _sync(work / "postgresql.conf")
        work.rename(folder.cluster)
        _sync(folder.path)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def has_cluster(folder: DataFolder) -> bool:
    return folder.cluster.exists() and any(folder.cluster.iterdir())


def check_version(folder: DataFolder, bin_dir: Path) -> None:
    try:
        written_by = (folder.cluster / "PG_VERSION").read_text(errors="replace").strip()
    except FileNotFoundError:
        raise StartupError(
            f"{folder.cluster} holds files, but no PostgreSQL database."
            " Move it away, or choose another folder with --data-dir."
        ) from None
    if written_by != str(running := major_version(bin_dir)):
        raise StartupError(
            f"the data in {folder.path} is from PostgreSQL {written_by}, but {bin_dir} holds"
            f" PostgreSQL {running}. Name version {written_by}'s programs with --postgres-bin."
            " To upgrade, export from that server and import into a new --data-dir."
        )


def has_pgvector(url: str) -> bool:
    try:
        with psycopg.connect(url, autocommit=True, connect_timeout=30) as connection:
            query = "SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"
            return connection.execute(query).fetchone() is not None
    except psycopg.Error as error:
        raise StartupError(f"could not connect to the embedded PostgreSQL: {error}") from error


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
