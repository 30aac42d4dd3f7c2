"""Offers a server more calls than it can serve, and reports how much of its work stays useful.

    python -m benchmarks.overload [--workload NAME ...] [--times N ...] [--deadline SECONDS ...]
                                  [--seconds N] [-- SERVER FLAGS]

The SDK makes the calls, on a schedule and with its retries. A call is useful if it is answered
within its deadline. The exit status is 1 if the useful calls for each second of the server's CPU
fall below `LEAST_KEPT` of what they are at capacity, or if the load could not be offered.
"""

import argparse
import asyncio
import gc
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import grpc
import uvloop
from grpc_health.v1 import health_pb2

import recalld
from benchmarks import harness

LEAST_KEPT = 0.8
CLIENTS = 8
MEMORIES, MESSAGES = 1000, 1000
WORDS = ["train", "hotel", "aisle", "dinner", "invoice", "garden", "doctor", "piano", "winter"]
_random = random.Random(0)


def sentence(source: random.Random, words: int) -> str:
    return " ".join(source.choices(WORDS, k=words))


Workload = Callable[[recalld.AsyncClient], Awaitable[object]]
WORKLOADS: dict[str, Workload] = {
    "recall": lambda client: client.recall(sentence(_random, 8), user_id="u1"),
    # The embedding model's threads are the bottleneck, and not the event loop.
    "long-recall": lambda client: client.recall(sentence(_random, 100), user_id="u1"),
    "context": lambda client: client.assemble_context(
        "s1", sentence(_random, 8), user_id="u1", max_tokens=8000
    ),
}


@dataclass(frozen=True)
class Rates:
    """Calls a second, by outcome, and the server's CPU seconds a second."""

    calls: dict[str, float]
    cpu: float

    @property
    def useful_for_cpu(self) -> float:
        return self.calls["useful"] / self.cpu


class Load:
    def __init__(self, server: harness.Server, workload: Workload, deadline: float) -> None:
        self._server, self._workload, self._deadline = server, workload, deadline
        self._client = recalld.AsyncClient(server.address, timeout=deadline)
        self._counts: Counter[str] = Counter()
        self._tasks: set[asyncio.Task[None]] = set()
        self.slowest_liveness = 0.0

    async def measure(self, seconds: float, rate: float | None = None) -> Rates:
        """Without a rate, each of a few clients waits for its answer before it calls again."""
        self._spawn(self._check_liveness)
        if rate:
            self._spawn(lambda: self._call_at(rate))
        else:
            for _ in range(CLIENTS):
                self._spawn(self._call_repeatedly)
        # Until a deadline has passed, the queue and the retries are still building up.
        await asyncio.sleep(self._deadline + 1 if rate else 1)
        self._counts.clear()
        started, cpu = time.perf_counter(), self._server.cpu_seconds()
        await asyncio.sleep(seconds)
        elapsed, cpu = time.perf_counter() - started, self._server.cpu_seconds() - cpu
        names = "offered", "dropped", "useful", "refused", "late"
        rates = Rates({name: self._counts[name] / elapsed for name in names}, cpu / elapsed)
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)
        await self._client.close()
        return rates

    def _spawn(self, work: Callable[[], Awaitable[None]]) -> None:
        self._tasks.add(task := asyncio.ensure_future(work()))
        task.add_done_callback(self._tasks.discard)

    async def _call(self) -> None:
        self._counts["offered"] += 1
        try:
            await self._workload(self._client)
            outcome = "useful"
        except recalld.RecalldError as error:
            outcome = "late" if error.code is grpc.StatusCode.DEADLINE_EXCEEDED else "refused"
        self._counts[outcome] += 1

    async def _call_repeatedly(self) -> None:
        while True:
            await self._call()

    async def _call_at(self, rate: float) -> None:
        due = time.perf_counter()
        while True:
            # A generator that falls behind drops calls, rather than send them in a burst.
            while due < time.perf_counter() - 0.1:
                self._counts["dropped"] += 1
                due += _random.expovariate(rate)
            while due < time.perf_counter():
                self._spawn(self._call)
                due += _random.expovariate(rate)
            await asyncio.sleep(0.001)

    async def _check_liveness(self) -> None:
        request = health_pb2.HealthCheckRequest(service="liveness").SerializeToString()
        async with grpc.aio.insecure_channel(self._server.address) as channel:
            check: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(
                "/grpc.health.v1.Health/Check"
            )
            while True:
                started = time.perf_counter()
                with suppress(grpc.aio.AioRpcError):
                    await check(request, timeout=5)
                self.slowest_liveness = max(self.slowest_liveness, time.perf_counter() - started)
                await asyncio.sleep(0.2)


def fill(address: str) -> None:
    with recalld.Client(address, timeout=300) as client:
        texts = [f"{number} {sentence(_random, 8)}" for number in range(MEMORIES)]
        client.batch_remember(texts, user_id="u1")
        messages = [
            {"role": ("user", "assistant")[number % 2], "content": sentence(_random, 20)}
            for number in range(MESSAGES)
        ]
        client.ingest("s1", messages, user_id="u1")
        client.flush("s1", user_id="u1")


async def run(server: harness.Server, options: argparse.Namespace) -> bool:
    """Prints the table. True if every row kept enough."""
    rows, passed = [], True
    for name in options.workload:
        # The first call loads the scope.
        async with recalld.AsyncClient(server.address) as client:
            await WORKLOADS[name](client)
        base = await Load(server, WORKLOADS[name], 60).measure(options.seconds)
        capacity = base.calls["useful"]
        harness.progress(f"{name}: {capacity:.0f}/s, {base.useful_for_cpu:.0f} for a CPU second")
        for times, deadline in product(options.times, options.deadline):
            load = Load(server, WORKLOADS[name], deadline)
            rates = await load.measure(options.seconds, capacity * times)
            kept = rates.useful_for_cpu / base.useful_for_cpu
            offered = rates.calls["offered"] / capacity
            # Calls fall due at random, so their number alone doesn't show that any were dropped.
            due = rates.calls["offered"] + rates.calls["dropped"]
            passed &= kept >= LEAST_KEPT and rates.calls["offered"] >= 0.9 * due
            row = [name, f"{capacity:.0f}/s", f"{offered:.1f} of {times:g}", f"{deadline:g} s"]
            row += [f"{rates.calls[outcome]:.0f}/s" for outcome in ("useful", "refused", "late")]
            row += [f"{kept:.2f}", f"{load.slowest_liveness * 1000:.0f} ms"]
            harness.progress(" | ".join(row))
            rows.append(row)
            gc.collect()
            await asyncio.sleep(2)
    header = ["Workload", "Capacity", "Times offered", "Deadline", "Useful", "Refused", "Late"]
    harness.print_table([*header, "Kept for a CPU second", "Slowest liveness"], rows)
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description="Offer a server more than it can serve.")
    parser.add_argument("--workload", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument(
        "--times", nargs="+", type=float, default=[1.3, 2, 10], help="multiples of the capacity"
    )
    parser.add_argument("--deadline", nargs="+", type=float, default=[1, 2, 30], help="in seconds")
    parser.add_argument("--seconds", type=float, default=10, help="how long each row is measured")
    parser.add_argument("flags", nargs="*", help="more flags for the server, after --")
    options = parser.parse_args()
    with harness.database() as url, harness.server(url, *options.flags) as server:
        fill(server.address)
        # This process's own pauses would count as the server's.
        gc.disable()
        if not uvloop.run(run(server, options)):
            raise SystemExit(f"a row kept less than {LEAST_KEPT}, or its load was not offered")


if __name__ == "__main__":
    main()
