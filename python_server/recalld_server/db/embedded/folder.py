"""The data folder: its layout, its lock and the socket through which it is served."""

import contextlib
import fcntl
import os
import shutil
import socket
import tempfile
from pathlib import Path
from typing import IO
from urllib.parse import quote

from recalld_server.errors import StartupError

SUPERUSER = "recalld"
PORT = 5432  # It only names the socket file.

_CREATE = os.O_CREAT | os.O_NOFOLLOW  # Root must not write through a link that a user left.
_MAX_LOG_BYTES = 1 << 20
_SOCKET_NAME = f".s.PGSQL.{PORT}"
_MAX_SOCKET_BYTES = 103  # macOS's limit. Linux takes 107.
_SPARE_SOCKET_PARENT = Path("/tmp")  # $TMPDIR may be too long itself.
_SPARE_SOCKET_PREFIX = "recalld-socket-"


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.cluster = self.path / "postgres"
        self.log = self.path / "postgres.log"
        self._lock = self.path / "recalld.lock"
        # Its target is the socket's folder, for as long as there is one.
        self._socket_link = self.path / "recalld.socket"

    def lock(self, held: contextlib.ExitStack) -> None:
        """Creates the folder and holds it until `held` closes or this process ends."""
        try:
            # Under root, PostgreSQL's user must pass through. What is inside is private anyway.
            self.path.mkdir(0o711 if os.geteuid() == 0 else 0o700, parents=True, exist_ok=True)
            descriptor = os.open(self._lock, os.O_RDWR | _CREATE, 0o600)
        except OSError as error:
            raise StartupError(
                f"the data folder {self.path} is not writable ({error.strerror})."
                " Choose another with --data-dir."
            ) from error
        held.callback(os.close, descriptor)
        self._give_to_owner(descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            holder = os.read(descriptor, 20).decode(errors="replace")
            raise StartupError(
                f"the data folder {self.path} is in use by another recalld (process {holder})."
                " Stop that one, or choose another folder with --data-dir."
            ) from None
        os.ftruncate(descriptor, 0)
        os.write(descriptor, str(os.getpid()).encode())

    def open_log(self) -> IO[bytes]:
        if self.log.exists() and self.log.stat().st_size > _MAX_LOG_BYTES:
            self.log.replace(self.log.with_suffix(".log.1"))
        descriptor = os.open(self.log, os.O_WRONLY | os.O_APPEND | _CREATE, 0o600)
        self._give_to_owner(descriptor)
        return os.fdopen(descriptor, "ab")

    def failure(self, what: str) -> StartupError:
        """An error that ends with the last lines of PostgreSQL's log."""
        last_lines = self.log.read_text(errors="replace").strip().splitlines()[-6:]
        return StartupError("\n  ".join([f"{what}. {self.log} ends with:", *last_lines]))

    def make_socket_dir(self) -> Path:
        """A private folder: in the data folder, if a socket can be named there."""
        self.remove_socket_dir()
        folder = self.path / "recalld-run"
        if _can_hold_socket(folder):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(0o700)
        else:
            folder = Path(tempfile.mkdtemp(prefix=_SPARE_SOCKET_PREFIX, dir=_SPARE_SOCKET_PARENT))
        (folder / "data").symlink_to(self.path)
        self._socket_link.symlink_to(folder)
        return folder

    def socket_dir(self) -> Path | None:
        """None too in a copy of a data folder, whose link leads to the original's socket."""
        try:
            folder = self._socket_link.readlink()
            owner = (folder / "data").readlink()
        except (FileNotFoundError, NotADirectoryError):
            return None
        return folder if owner == self.path else None

    def remove_socket_files(self) -> None:
        if folder := self.socket_dir():
            for name in (_SOCKET_NAME, f"{_SOCKET_NAME}.lock"):
                (folder / name).unlink(missing_ok=True)

    def remove_socket_dir(self) -> None:
        if folder := self.socket_dir():
            shutil.rmtree(folder, ignore_errors=True)
        self._socket_link.unlink(missing_ok=True)

    def _give_to_owner(self, descriptor: int) -> None:
        """A run under sudo leaves no file that the folder's owner can't open."""
        if os.geteuid() == 0:
            with contextlib.suppress(OSError):
                os.fchown(descriptor, self.path.stat().st_uid, -1)


def socket_url(socket_dir: Path) -> str:
    return f"postgresql://{SUPERUSER}@/postgres?host={quote(str(socket_dir))}&port={PORT}"


def running_url(data_dir: Path) -> str:
    """The URL of the PostgreSQL that is serving a data folder."""
    folder = DataFolder(data_dir)
    try:
        if socket_dir := folder.socket_dir():
            with socket.socket(socket.AF_UNIX) as probe:
                probe.settimeout(5)
                probe.connect(str(socket_dir / _SOCKET_NAME))
            return socket_url(socket_dir)
    except PermissionError:
        raise StartupError(f"the data folder {folder.path} belongs to another user") from None
    except OSError:
        pass
    raise StartupError(
        f"no embedded database is running in {folder.path}."
        " Start `recalld serve`, or name its folder with --data-dir."
    )


def _can_hold_socket(folder: Path) -> bool:
    path = str(folder / _SOCKET_NAME)
    # PostgreSQL and libpq both read a comma as the end of one folder in a list.
    return path.isprintable() and "," not in path and len(path.encode()) <= _MAX_SOCKET_BYTES
