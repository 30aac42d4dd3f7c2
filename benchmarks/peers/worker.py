"""The peer's side: runs the operations that arrive on stdin, and times each in process."""

import json
import pickle
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Embed = Callable[[str], list[float]]


def serve(make_peer: Callable[[str, Embed], Any]) -> None:
    """Every side looks its vectors up in one file, so no embedding is timed."""
    database_url, vectors_file = sys.argv[1:]
    vectors = pickle.loads(Path(vectors_file).read_bytes())
    replies, sys.stdout = sys.stdout, sys.stderr
    peer = make_peer(database_url, lambda text: vectors[text].tolist())
    for line in sys.stdin:
        operation, arguments = json.loads(line)
        call = getattr(peer, operation)
        started = time.perf_counter()
        result = call(*arguments)
        print(
            json.dumps([(time.perf_counter() - started) * 1000, result]), file=replies, flush=True
        )
