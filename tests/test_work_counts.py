"""The calls that agents wait for must not get slower. Work is counted here, and nothing is timed.

A limit on Python calls is about a third above today's count. If a change needs more, measure it
with `make bench` before raising the limit.
"""

import os
import struct
import sys
from contextlib import closing
from itertools import count

import pytest

from tests.sessions.talk import assistant, calls, ingest, named, push, result, user
from tests.support.databases import temporary_database
from tests.support.servers import Server

pytestmark = pytest.mark.skipif(
    "RECALLD_TEST_DATABASE_URL" in os.environ, reason="a pooler may need more statements"
)
OUTPUT = "tests/test_orders.py::test_refund PASSED\n" * 10


@pytest.fixture(scope="module")
def counts_file(tmp_path_factory):
    (path := tmp_path_factory.mktemp("counts") / "counts").write_bytes(bytes(16))
    return path


@pytest.fixture(scope="module")
def api(database_url, counts_file):
    """It has a database of its own, so that it runs no other test's jobs."""
    with temporary_database(database_url) as url:
        server = Server("--no-auto-compact", database_url=url, env={"COUNTS": str(counts_file)})
        server.command = [sys.executable, "-m", "tests.support.counting"]
        with closing(server):
            yield server.start().api


@pytest.fixture
def check(api, counts_file, session):
    def check(work, *, statements, python_calls, prepare=lambda: None):
        """A cold cache can only add, so the least of several runs counts."""
        runs = []
        while len(runs) < 40:
            prepare()
            api.Flush(session=session)
            before = struct.unpack("2q", counts_file.read_bytes())
            work()
            after = struct.unpack("2q", counts_file.read_bytes())
            runs.append((after[0] - before[0], after[1] - before[1]))
            least = min(run[0] for run in runs), min(run[1] for run in runs)
            if len(runs) >= 5 and least[0] <= statements and least[1] <= python_calls:
                break
        print(f"{least[0]} statements and {least[1]} Python calls")
        assert 0 < least[0] <= statements and 0 < least[1] <= python_calls

    return check


def remember_orders(api, scope):
    memories = [{"content": f"Order {n} went to depot {n % 7} by truck"} for n in range(100)]
    api.BatchRemember(scope=scope, memories=memories)


def test_a_warm_recall(api, scope, check):
    remember_orders(api, scope)

    def recall():
        assert len(api.recall(scope, "Which depot got order 12?")) == 10

    check(recall, statements=1, python_calls=750)


def test_pushing_a_turn(api, session, check):
    turn = user("Where is order 12?"), assistant("It left depot 5 at noon.")
    check(lambda: push(api, session, *turn), statements=1, python_calls=600)


@pytest.mark.parametrize(("steps", "python_calls"), [(1, 4800), (150, 33_000)])
def test_a_tool_step(api, scope, session, check, steps, python_calls):
    """The window has lines from memories and from messages, and so many earlier steps."""
    ids = (f"call_{number}" for number in count())
    remember_orders(api, scope)
    ingest(api, named(session, "earlier"), [user("I am allergic to peanuts.")])
    api.Flush(session=scope)

    def assemble():
        fields = {"max_tokens": 100_000, "format": "CONTEXT_FORMAT_OPENAI_CHAT"}
        return api.AssembleContext(session=session, **fields)

    ingest(api, session, [user("Why did the refund for order 12 fail?")])
    assert {bool(line.memory_id) for line in assemble().profile} == {True, False}
    earlier = [next(ids) for _ in range(steps)]
    ingest(
        api, session, [m for i in earlier for m in (*calls("chat", i), result("chat", i, OUTPUT))]
    )

    def call():
        earlier.append(next(ids))
        ingest(api, session, calls("chat", earlier[-1]))

    def step():
        ingest(api, session, [result("chat", earlier[-1], OUTPUT)])
        assert not assemble().rebuilt

    check(step, prepare=call, statements=7, python_calls=python_calls)
