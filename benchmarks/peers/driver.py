"""Installs a peer from PyPI, and talks to its process."""

import json
import os
import pickle
import subprocess
import tempfile
import venv
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.harness import progress

_ROOT = Path(__file__).parents[2]
_PSYCOPG = "psycopg[binary,pool]==3.3.11"
PACKAGES = {
    "langgraph": ["langgraph-checkpoint-postgres==3.2.0", "langgraph-checkpoint==4.4.2", _PSYCOPG],
    "mem0": ["mem0ai==2.2.1", _PSYCOPG],
    "agents": ["openai-agents[sqlalchemy]==0.28.0"],
}
_NO_TELEMETRY = {
    "MEM0_TELEMETRY": "False",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
}


def _python_of(name: str) -> Path:
    folder = _ROOT / ".bench" / name
    python, installed = folder / "bin" / "python", folder / "installed"
    if not installed.is_file() or installed.read_text() != str(PACKAGES[name]):
        progress(f"installing {' '.join(PACKAGES[name])}")
        venv.create(folder, clear=True, with_pip=True, symlinks=True)
        install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "numpy"]
        subprocess.run([python, *install, *PACKAGES[name]], check=True)
        installed.write_text(str(PACKAGES[name]))
    return python


class Peer:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdin and process.stdout
        self._requests, self._replies = process.stdin, process.stdout

    def begin(self, operation: str, *arguments: object) -> None:
        print(json.dumps([operation, arguments]), file=self._requests, flush=True)

    def finish(self) -> tuple[float, Any]:
        """The milliseconds that the operation took inside the peer's process, and its result."""
        if not (line := self._replies.readline()):
            raise SystemExit("a peer's process ended")
        milliseconds, result = json.loads(line)
        return milliseconds, result

    def run(self, operation: str, *arguments: object) -> tuple[float, Any]:
        self.begin(operation, *arguments)
        return self.finish()


@contextmanager
def peer(name: str, database_url: str, vectors: Mapping[str, Any]) -> Iterator[Peer]:
    python = _python_of(name.removesuffix("_exact"))
    with tempfile.TemporaryDirectory() as folder:
        vectors_file = Path(folder) / "vectors"
        vectors_file.write_bytes(pickle.dumps(dict(vectors)))
        with subprocess.Popen(
            [python, "-m", f"benchmarks.peers.{name}_peer", database_url, vectors_file],
            cwd=_ROOT,
            env={**os.environ, **_NO_TELEMETRY, "MEM0_DIR": folder},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            yield Peer(process)
