"""Offers a server ten times the load that it can serve, and reports how it copes.

    python -m benchmarks.overload [--workload embedder|loop] [--seconds 120] [-- SERVER FLAGS]

`embedder` recalls with a long query, so the model's thread is the bottleneck. `loop` recalls many
rows with the hash embedder, so the event loop is. Both are costly on purpose: a Python client
can't offer ten times the capacity for a cheap call.
"""

import argparse
import asyncio
import gc
import random
import time
from collections import defaultdict
from dataclasses import dataclass, field

import grpc
import numpy as np
import uvloop
from grpc_health.v1 import health_pb2

import recalld
from benchmarks import harness
from recalld.v1.memory_pb2 import Scope
from recalld.v1.memory_store_pb2 import RecallRequest

CLIENTS = 32
CAPACITY_SECONDS = 10.0
CONNECTIONS = 4
DEADLINE = 30.0
MEMORIES = 1000
WORDS = ["train", "hotel", "aisle", "dinner", "invoice", "garden", "doctor", "piano", "winter"]


@dataclass(frozen=True)
class Workload:
    embedder: str
    query_words: int
    limit: int


WORKLOADS = {"embedder": Workload("local", 100, 10), "loop": Workload("hash", 4, 400)}


@dataclass
class Phase:
    """How long each call took, by its status."""

    seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    started: float = field(default_factory=time.perf_counter)

    def report(self, title: str) -> float:
        """Prints a row for each status, and returns the calls served a second."""
        elapsed = time.perf_counter() - self.started
        for status, times in sorted(self.seconds.items()):
            median, p99 = np.percentile(times, [50, 99]) * 1000
            print(
                f"{title:<12} {status:<26} {len(times):>6} calls {len(times) / elapsed:>7.1f}/s"
                f"   median {median:>7.1f} ms   p99 {p99:>7.1f} ms"
            )
        return len(self.seconds["OK"]) / elapsed


class Load:
    def __init__(self, address: str, workload: Workload) -> None:
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_retries", 0)]
        self.channels = [grpc.aio.insecure_channel(address, options) for _ in range(CONNECTIONS)]
        self._workload = workload
        self._random = random.Random(0)

    async def call(self, phase: Phase) -> bool:
        request = RecallRequest(
            scope=Scope(user_id="u1"),
            query=sentence(self._random, self._workload.query_words),
            limit=self._workload.limit,
        )
        recall: grpc.aio.UnaryStreamMultiCallable[bytes, bytes] = self._random.choice(
            self.channels
        ).unary_stream("/recalld.v1.MemoryStoreService/Recall")
        started, status = time.perf_counter(), "OK"
        try:
            async for _ in recall(request.SerializeToString(), timeout=DEADLINE):
                pass
        except grpc.aio.AioRpcError as error:
            advised = "grpc-retry-pushback-ms" in (error.trailing_metadata() or ())
            status = error.code().name + (" with advice" if advised else "")
        phase.seconds[status].append(time.perf_counter() - started)
        return status == "OK"

    async def in_turn(self, seconds: float) -> Phase:
        """Each client waits for its answer before it calls again."""
        phase = Phase()

        async def client() -> None:
            while time.perf_counter() < phase.started + seconds:
                await self.call(phase)

        await asyncio.gather(*(client() for _ in range(CLIENTS)))
        return phase

    async def at_rate(self, rate: float, seconds: float) -> tuple[Phase, set[asyncio.Task[bool]]]:
        """Calls on a schedule, whatever the server does. Returns before the last are answered."""
        phase = Phase()
        calls: set[asyncio.Task[bool]] = set()
        started = 0
        while (elapsed := time.perf_counter() - phase.started) < seconds:
            while started < elapsed * rate:
                calls.add(call := asyncio.create_task(self.call(phase)))
                call.add_done_callback(calls.discard)
                started += 1
            await asyncio.sleep(0.001)
        return phase, calls

    async def watch(self, server: harness.Server, probes: Phase, memory: list[float]) -> None:
        check: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = self.channels[0].unary_unary(
            "/grpc.health.v1.Health/Check"
        )
        request = health_pb2.HealthCheckRequest(service="liveness").SerializeToString()
        while True:
            memory.append(server.memory_mb())
            started, status = time.perf_counter(), "OK"
            try:
                await check(request, timeout=5)
            except grpc.aio.AioRpcError as error:
                status = error.code().name
            probes.seconds[status].append(time.perf_counter() - started)
            await asyncio.sleep(0.2)


def sentence(source: random.Random, words: int) -> str:
    return " ".join(source.choices(WORDS, k=words))


async def measure(server: harness.Server, workload: Workload, seconds: float, times: float) -> None:
    load = Load(server.address, workload)
    await load.in_turn(0.5)
    # This process's own pauses would count as the server's.
    gc.freeze()
    capacity = (await load.in_turn(min(seconds / 2, CAPACITY_SECONDS))).report("capacity")

    probes, memory = Phase(), [server.memory_mb()]
    watching = asyncio.create_task(load.watch(server, probes, memory))
    overload, calls = await load.at_rate(capacity * times, seconds)
    ended = time.perf_counter()
    await asyncio.gather(*calls)
    recovery = time.perf_counter() - ended
    watching.cancel()
    overload.report("overload")
    probes.report("liveness")
    (await load.in_turn(min(seconds / 2, CAPACITY_SECONDS))).report("afterwards")

    offered = sum(map(len, overload.seconds.values())) / seconds
    peaks = ", ".join(f"{max(part):.0f}" for part in np.array_split(memory, 4))
    print(f"offered {offered:.0f} calls/s, {offered / capacity:.1f} times the capacity")
    print(f"the last call was answered {recovery:.2f} s after the overload ended")
    print(
        f"server memory: {memory[0]:.0f} MiB before, at most {peaks} in each quarter,"
        f" {server.memory_mb():.0f} afterwards"
    )
    for channel in load.channels:
        await channel.close()


def fill(address: str) -> None:
    source = random.Random(1)
    with recalld.Client(address) as client:
        texts = [f"{number} {sentence(source, 8)}" for number in range(MEMORIES)]
        client.batch_remember(texts, user_id="u1")


def main() -> None:
    parser = argparse.ArgumentParser(description="Offer a server more than it can serve.")
    parser.add_argument("--workload", choices=WORKLOADS, help="default: each in turn")
    parser.add_argument("--seconds", type=float, default=120, help="how long the overload lasts")
    parser.add_argument("--times", type=float, default=10, help="the multiple of the capacity")
    parser.add_argument("flags", nargs="*", help="more flags for the server, after --")
    options = parser.parse_args()
    for name in [options.workload] if options.workload else WORKLOADS:
        workload = WORKLOADS[name]
        with (
            harness.database() as url,
            harness.server(url, "--embedder", workload.embedder, *options.flags) as server,
        ):
            print(f"\nWorkload: {name}")
            fill(server.address)
            uvloop.run(measure(server, workload, options.seconds, options.times))


if __name__ == "__main__":
    main()
