"""Runs each of a noisy org's loads beside a quiet org, and reports what the quiet org sees.

    python -m benchmarks.neighbours [LOAD ...] [-- SERVER FLAGS]

The exit status is 1 if the quiet org got an error, or waited longer than the bounds below.
"""

import argparse
import multiprocessing
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from multiprocessing.connection import Connection
from typing import Any

import grpc
import psycopg
from grpc_health.v1 import health_pb2
from psycopg.conninfo import make_conninfo

from benchmarks import harness
from benchmarks.neighbour_loads import LOADS, Client
from benchmarks.slow_provider import slow_provider

SLOWEST_CALL, SLOWEST_SEARCHABLE = 0.25, 2.0
# A load's background work goes on after its calls.
_SECONDS_AFTERWARDS = 3.0
_GIVE_UP_SECONDS = 10.0
_SCOPE = {"org_id": "quiet", "user_id": "u"}


class QuietOrg:
    """Three threads: one makes ordinary calls, one checks liveness, one follows new messages."""

    def __init__(self, address: str, *, remote: bool) -> None:
        self.errors: Counter[str] = Counter()
        self.slowest = {"call": 0.0, "liveness": 0.0, "searchable": 0.0}
        self._client = Client(address)
        self._remote = remote
        self._numbers = count()
        self._client.call("Remember", scope=_SCOPE, memory={"content": "Prefers aisle seats"})

    def warm_up(self) -> None:
        for step in (self._use, self._check_liveness, self._follow_message):
            step()
        # A new database fits the profile's classifier, which is no part of the noisy org's load.
        self._client.call("Flush", session=_SCOPE)
        self.slowest = dict.fromkeys(self.slowest, 0.0)

    @contextmanager
    def working(self) -> Iterator[None]:
        stop = threading.Event()

        def repeat(step: Callable[[], None]) -> None:
            while not stop.wait(0.05):
                try:
                    step()
                except grpc.RpcError as error:
                    self.errors[error.code().name] += 1

        with ThreadPoolExecutor(3) as threads:
            ended = threads.map(repeat, (self._use, self._check_liveness, self._follow_message))
            try:
                yield
            finally:
                stop.set()
            list(ended)

    @contextmanager
    def _timed(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.slowest[name] = max(self.slowest[name], time.perf_counter() - started)

    def _call(self, name: str, **fields: Any) -> Any:
        with self._timed("call"):
            return self._client.call(name, **fields)

    def _push(self, session_id: str) -> tuple[dict[str, str], str]:
        session, text = _SCOPE | {"session_id": session_id}, f"Book trip {next(self._numbers)}"
        turn = {"messages": [{"role": "user", "content": text}]}
        self._call("PushTurn", session=session, turn=turn)
        return session, text

    def _use(self) -> None:
        session, _ = self._push("chat")
        self._call("Hydrate", session=session, max_turns=10)
        self._call("GetContext", session=session, max_tokens=500)
        # With a remote embedder, the query's vector alone would take 200 ms.
        mode = "RECALL_MODE_KEYWORD" if self._remote else "RECALL_MODE_HYBRID"
        self._call("Recall", scope=_SCOPE, query=f"seats on trip {next(self._numbers)}", mode=mode)

    def _check_liveness(self) -> None:
        check: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self._client.channel.unary_unary(
            "/grpc.health.v1.Health/Check"
        )
        with self._timed("liveness"):
            check(health_pb2.HealthCheckRequest(service="liveness").SerializeToString(), timeout=60)

    def _follow_message(self) -> None:
        """Waits until a new message has its vector, and checks that a search by meaning has it."""
        with self._timed("searchable"):
            session, text = self._push(f"followed-{next(self._numbers)}")
            give_up = time.monotonic() + _GIVE_UP_SECONDS
            while self._call("GetStats", session=session).pending_embeddings:
                if time.monotonic() > give_up:
                    return
                time.sleep(0.05)
        batches = self._client.call(
            "Search", session=session, query=text, mode="RECALL_MODE_SEMANTIC", min_relevance=-1
        )
        if not any(batch.hits for batch in batches):
            self.errors["not found"] += 1


def _run_load(name: str, address: str, database_url: str, parent: Connection) -> None:
    client = Client(address)
    for result in LOADS[name].steps(client, database_url):
        parent.send(result)
        parent.recv()


def measure(name: str, url: str, flags: Sequence[str]) -> tuple[list[str], bool]:
    """The load's row of the table, and whether the quiet org was unharmed."""
    context = multiprocessing.get_context("spawn")
    load, theirs = context.Pipe()
    with harness.server(url, *flags) as server:
        noisy = context.Process(target=_run_load, args=(name, server.address, url, theirs))
        noisy.start()
        theirs.close()
        try:
            quiet = QuietOrg(server.address, remote=LOADS[name].remote)
            quiet.warm_up()
            load.recv()
            before = server.memory_mb()
            server.reset_peak()
            with quiet.working():
                load.send("start")
                statuses = load.recv()
                time.sleep(_SECONDS_AFTERWARDS)
            peak = server.memory_mb(peak=True)
        finally:
            noisy.terminate()
            noisy.join()
    call, liveness, searchable = quiet.slowest.values()
    row = [name, _listed(statuses), _listed(quiet.errors), f"{call * 1000:.0f} ms"]
    row += [f"{liveness * 1000:.0f} ms", f"{searchable:.2f} s", f"{before:.0f} and {peak:.0f} MiB"]
    quick = max(call, liveness) < SLOWEST_CALL and searchable < SLOWEST_SEARCHABLE
    return row, quick and not quiet.errors


def _listed(statuses: Counter[str]) -> str:
    return ", ".join(f"{number} {status}" for status, number in statuses.most_common()) or "none"


def main() -> None:
    parser = argparse.ArgumentParser(description="Run a noisy org's loads beside a quiet org.")
    parser.add_argument("loads", nargs="*", help=f"any of {', '.join(LOADS)} (default: all)")
    ours, flags = sys.argv[1:], []
    if "--" in ours:
        ours, flags = ours[: ours.index("--")], ours[ours.index("--") + 1 :]
    names = list(dict.fromkeys(parser.parse_args(ours).loads or LOADS))
    if unknown := set(names) - set(LOADS):
        parser.error(f"no such load: {', '.join(sorted(unknown))}")
    rows, harmful = [], []
    with harness.database() as url, slow_provider() as provider:
        for name in names:
            with psycopg.connect(url, autocommit=True) as connection:
                connection.execute(f'CREATE DATABASE "{name}"'.encode())
            remote = ["--embedder", "openai", "--embedder-url", provider] * LOADS[name].remote
            row, unharmed = measure(name, make_conninfo(url, dbname=name), [*remote, *flags])
            harness.progress(" | ".join(row))
            rows.append(row)
            harmful += [] if unharmed else [name]
    header = ["Load", "Its calls", "The quiet org's errors", "Slowest call", "Slowest liveness"]
    harness.print_table([*header, "Searchable after", "Memory before and at peak"], rows)
    if harmful:
        raise SystemExit(f"the quiet org was harmed by: {', '.join(harmful)}")


if __name__ == "__main__":
    main()
