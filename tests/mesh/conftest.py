"""Tests that need Debian's haproxy and pgbouncer. `make test-mesh` runs them."""

import os
import shutil
import socket
import subprocess
from contextlib import ExitStack

import pytest

from tests.support.servers import eventually


def find_program(name):
    program = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    assert program, f"{name} is missing: apt-get install {name}"
    return program


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def start_program():
    """Starts a program, and waits until it listens on `port`."""
    with ExitStack() as stack:

        def start(name, *arguments, port, env=None):
            command = [find_program(name), *map(str, arguments)]
            process = stack.enter_context(subprocess.Popen(command, env=os.environ | (env or {})))
            stack.callback(process.terminate)
            eventually(lambda: process.poll() is not None or _accepts(port))
            assert process.poll() is None

        yield start
