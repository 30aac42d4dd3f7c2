"""Measures how a call's CPU and memory grow with its text, and how long it holds the event loop.

    python -m benchmarks.linearity [--kinds prose CJK] [--calls Ingest] [--rounds 3] [-- FLAGS]

Each call is made on text of some size, and of ten times that. Costs are CPU time, so other work on
the machine changes them little. It needs Linux.
"""

import argparse
import ctypes
import math
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import grpc
import psycopg
from grpc_health.v1 import health_pb2

from benchmarks import harness
from benchmarks.linearity_calls import KINDS, Call, calls_on

MOST_GROWTH = 13
MOST_TIMES_SIZE, SPARE_MB = 10, 20
MOST_STALL_MS = 250
_HEALTH_CHECK = "/grpc.health.v1.Health/Check"
_PROBE_PAUSE = 0.01
# Otherwise glibc keeps what earlier calls freed, and a later call's peak would not show.
RETURN_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": "131072", "MALLOC_TRIM_THRESHOLD_": "131072"}
_BACKENDS = "SELECT pid FROM pg_stat_activity WHERE application_name = 'recalld'"


def cpu_ms(pid: int) -> float:
    """Of all of the process's threads. /proc has it only to the nearest 10 ms."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        return 0.0
    return time.clock_gettime(clock.value) * 1000


@dataclass
class Result:
    megabytes: float = 0.0
    small_ms: float = math.inf
    large_ms: float = math.inf
    peak_mb: float = 0.0
    stall_ms: float = 0.0

    @property
    def growth(self) -> float:
        return self.large_ms / self.small_ms

    @property
    def allowed_mb(self) -> float:
        return MOST_TIMES_SIZE * self.megabytes + SPARE_MB

    @property
    def holds(self) -> bool:
        is_small = self.peak_mb <= self.allowed_mb
        return self.growth <= MOST_GROWTH and is_small and self.stall_ms <= MOST_STALL_MS


class Meter:
    def __init__(self, server: harness.Server, database: psycopg.Connection[tuple[int]]) -> None:
        self._server, self._database = server, database
        self._check: grpc.UnaryUnaryMultiCallable[bytes, bytes] = grpc.insecure_channel(
            server.address
        ).unary_unary(_HEALTH_CHECK)

    def cpu(self, call: Callable[[], object]) -> float:
        """The milliseconds that the server and its PostgreSQL backends spend."""
        before = self._cpu_by_process()
        call()
        return sum(ms - before.get(pid, 0) for pid, ms in self._cpu_by_process().items())

    def peak_and_stall(self, call: Callable[[], object]) -> tuple[float, float]:
        """The MB that the server grows by, and the most CPU that it spends during one probe."""
        self._server.reset_peak()
        before = self._server.memory_mb()
        with self._probing() as stalls:
            call()
        return (self._server.memory_mb(peak=True) - before) * 2**20 / 1e6, max(stalls, default=0)

    def _cpu_by_process(self) -> dict[int, float]:
        backends = [pid for (pid,) in self._database.execute(_BACKENDS)]
        return {pid: cpu_ms(pid) for pid in (self._server.pid, *backends)}

    @contextmanager
    def _probing(self) -> Iterator[list[float]]:
        stalls: list[float] = []
        done = threading.Event()

        def probe() -> None:
            last = cpu_ms(self._server.pid)
            while not done.wait(_PROBE_PAUSE):
                self._check(health_pb2.HealthCheckRequest(service="liveness").SerializeToString())
                stalls.append((now := cpu_ms(self._server.pid)) - last)
                last = now

        (thread := threading.Thread(target=probe)).start()
        try:
            yield stalls
        finally:
            done.set()
            thread.join()


def measure(
    meter: Meter, channel: grpc.Channel, kind: str, names: list[str], rounds: int
) -> dict[str, Result]:
    results: dict[str, Result] = {}

    def each_call(scale: int, seed: int) -> Iterator[tuple[Call, Result]]:
        for call in calls_on(channel, kind, scale, seed, org=uuid.uuid4().hex):
            if not names or call.name in names:
                yield call, results.setdefault(call.name, Result())
            elif call.is_needed:
                call.run()

    # The least of the rounds, since other work and cold caches only ever add.
    for seed in range(rounds):
        for call, result in each_call(1, seed):
            result.small_ms = min(result.small_ms, meter.cpu(call.run))
        for call, result in each_call(10, seed):
            result.large_ms = min(result.large_ms, meter.cpu(call.run))
    # A round of its own, because the probes cost CPU.
    for call, result in each_call(10, rounds):
        result.megabytes = call.size / 1e6
        result.peak_mb, result.stall_ms = meter.peak_and_stall(call.run)
    return results


def report(kind: str, results: dict[str, Result]) -> None:
    header = [kind, "MB", "CPU ms, a tenth", "CPU ms", "Growth", "Peak MB", "Of", "Stall ms", ""]
    rows = []
    for name, r in results.items():
        figures = (r.megabytes, r.small_ms, r.large_ms, r.growth, r.peak_mb, r.allowed_mb)
        shown = [f"{figure:.1f}" for figure in figures]
        rows.append([name, *shown, f"{r.stall_ms:.0f}", "" if r.holds else "TOO MUCH"])
    harness.print_table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--calls", nargs="+", default=[], help="names of rows; default: all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("flags", nargs="*", help="for the server")
    options = parser.parse_args()
    flags = ["--embedder", "hash", *options.flags]
    all_hold = True
    with harness.database() as url, psycopg.connect(url, autocommit=True) as database:
        for kind in options.kinds:
            with (
                harness.server(url, *flags, env=RETURN_FREED_MEMORY) as server,
                grpc.insecure_channel(
                    server.address, [("grpc.max_receive_message_length", -1)]
                ) as channel,
            ):
                meter = Meter(server, database)
                results = measure(meter, channel, kind, options.calls, options.rounds)
            report(kind, results)
            all_hold &= all(result.holds for result in results.values())
    if not all_hold:
        raise SystemExit("a call's growth, memory or stall is above its bound")


if __name__ == "__main__":
    main()
