"""The `recalld` command, counting its RPCs' statements and Python calls in the file at $COUNTS."""

import mmap
import os
import sys
import threading
from contextvars import ContextVar
from pathlib import Path

from recalld.cli.__main__ import main
from recalld_server.db.statements import Connection
from recalld_server.rpc.gate import Gate

STATEMENTS, CALLS = 0, 1
# On a busy machine, background jobs would run during every counted call.
in_rpc = ContextVar("in_rpc", default=False)


def _count_from_now():
    with Path(os.environ["COUNTS"]).open("r+b") as file:
        counts = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")

    def counted(send):
        def count_and_send(*arguments):
            counts[STATEMENTS] += in_rpc.get()
            return send(*arguments)

        return count_and_send

    def count_call(*_):
        counts[CALLS] += in_rpc.get()

    def marked(gate, call, serve=Gate.serve):
        in_rpc.set(True)
        return serve(gate, call)

    Gate.serve = marked
    Connection.send, Connection.script = counted(Connection.send), counted(Connection.script)
    threading.settrace(count_call)
    sys.settrace(count_call)


if __name__ == "__main__":
    _count_from_now()
    main()
