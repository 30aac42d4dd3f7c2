"""Does a session slow down as it grows? Times a long, compacted one beside a short one.

python -m benchmarks.long_session [--turns N]
"""

import argparse
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import grpc

from benchmarks import harness
from recalld.v1 import context_pb2 as context
from recalld.v1 import persistent_memory_pb2 as memory
from recalld.v1.common_pb2 import Entry, Session
from recalld.v1.context_pb2_grpc import ContextServiceStub
from recalld.v1.persistent_memory_pb2_grpc import PersistentMemoryServiceStub

SHORT_TURNS = 100
WINDOW_TURNS = 20
BUDGET = 1000
ROUNDS = 200
BATCH_TURNS = 500
DIMENSIONS = 384
# Large leaves keep the set-up short. The turns that are timed are folded by the default policy.
BULK_POLICY = context.CompactionPolicy(threshold=0, fresh_tail=0, leaf_chunk=200)
FLAGS = (
    *("--embedder", "hash", "--embedder-dimensions", DIMENSIONS),
    # Nothing folds or indexes in the background while calls are timed.
    *("--no-auto-compact", "--upkeep-interval", 86400),
)
CITIES = ("Oslo", "Lisbon", "Osaka", "Quito", "Accra", "Perth", "Tallinn")


def turn(number: int) -> list[Entry]:
    city, order = CITIES[number % len(CITIES)], 1000 + number * 7 % 9000
    question = f"Where is order {order}? It should have reached our office in {city} by now."
    answer = (
        f"Order {order} left the depot at {number % 24}:00 and weighs {number % 90 + 2} kilos."
        f" The courier expects to be in {city} within {number % 5 + 2} days."
    )
    return [Entry(role="user", content=question), Entry(role="assistant", content=answer)]


def batch_with_vectors() -> list[Entry]:
    """Messages that bring their own vectors leave the background embedder nothing to do."""
    generator = random.Random(0)
    messages = [message for number in range(BATCH_TURNS) for message in turn(number)]
    for message in messages:
        message.embedding.extend(generator.gauss() for _ in range(DIMENSIONS))
    return messages


class Conversation:
    def __init__(self, channel: grpc.Channel, name: str) -> None:
        self._memory = PersistentMemoryServiceStub(channel)
        self._context = ContextServiceStub(channel)
        self._session = Session(user_id=name, session_id=name)

    def fill(self, turns: int, batch: Sequence[Entry]) -> None:
        for left in range(turns - SHORT_TURNS, 0, -BATCH_TURNS):
            self._ingest(batch[: 2 * left], BULK_POLICY)
        self._ingest(batch[: 2 * SHORT_TURNS], context.CompactionPolicy())
        self._memory.Flush(memory.FlushRequest(session=self._session))

    def stats(self) -> memory.GetStatsResponse:
        return self._memory.GetStats(memory.GetStatsRequest(session=self._session))

    def push_turn(self) -> None:
        pushed = memory.Turn(messages=turn(0))
        self._memory.PushTurn(memory.PushTurnRequest(session=self._session, turn=pushed))

    def hydrate(self, max_turns: int | None = WINDOW_TURNS) -> int:
        """How many turns came."""
        request = memory.HydrateRequest(session=self._session, max_turns=max_turns)
        return sum(not t.continued for batch in self._memory.Hydrate(request) for t in batch.turns)

    def get_context(self) -> int:
        """How many tokens came."""
        request = context.GetContextRequest(session=self._session, max_tokens=BUDGET)
        return self._context.GetContext(request).token_count

    def _ingest(self, messages: Sequence[Entry], policy: context.CompactionPolicy) -> None:
        self._memory.Ingest(memory.IngestRequest(session=self._session, messages=messages))
        request = context.CompactRequest(session=self._session, policy=policy)
        while self._context.Compact(request).stats.allowance_spent:
            pass


def compare(
    call: Callable[[Conversation], object], short: Conversation, long: Conversation
) -> list[str]:
    calls = {"short": partial(call, short), "long": partial(call, long)}
    few, many = (timing.p50 for timing in harness.interleaved(calls, rounds=ROUNDS).values())
    return [f"{few:.2f} ms", f"{many:.2f} ms", f"{many / few:.2f}"]


@contextmanager
def serving(database_url: str) -> Iterator[tuple[harness.Server, grpc.Channel]]:
    with (
        harness.server(database_url, *FLAGS) as server,
        grpc.insecure_channel(server.address) as channel,
    ):
        yield server, channel


def set_up(database_url: str, turns: int) -> None:
    batch = batch_with_vectors()
    with serving(database_url) as (_, channel):
        Conversation(channel, "short").fill(SHORT_TURNS, batch)
        Conversation(channel, "long").fill(turns, batch)


def measure(server: harness.Server, channel: grpc.Channel, turns: int) -> None:
    short, long = Conversation(channel, "short"), Conversation(channel, "long")
    shape = [
        ["Summaries", short.stats().summary_count, long.stats().summary_count, ""],
        ["Tokens in the context", short.get_context(), long.get_context(), ""],
    ]
    reads = [
        [f"`Hydrate`, last {WINDOW_TURNS} turns", *compare(Conversation.hydrate, short, long)],
        [f"`GetContext`, {BUDGET:,} tokens", *compare(Conversation.get_context, short, long)],
    ]
    server.reset_peak()
    before = server.memory_mb()
    if (hydrated := long.hydrate(None)) != turns:
        raise SystemExit(f"hydrated {hydrated} turns of {turns}")
    growth = server.memory_mb(peak=True) - before
    # Last, because it lengthens both sessions.
    push = ["`PushTurn`", *compare(Conversation.push_turn, short, long)]
    harness.print_table(
        [f"Median of {ROUNDS}", f"{SHORT_TURNS} turns", f"{turns:,} turns", "Ratio"],
        [
            push,
            *reads,
            *shape,
            ["Peak server memory added by hydrating all", "", f"{growth:.1f} MB", ""],
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=100_000, help="turns in the long session")
    turns = parser.parse_args().turns
    if turns < SHORT_TURNS:
        parser.error(f"--turns must be at least {SHORT_TURNS}")
    with harness.database() as database_url:
        harness.progress(f"writing and compacting {turns:,} turns")
        set_up(database_url, turns)
        harness.progress("measuring")
        # A new server has no freed memory from the set-up in which growth could hide.
        with serving(database_url) as (server, channel):
            measure(server, channel, turns)


if __name__ == "__main__":
    main()
