"""Admission under load, on a simulated clock: a call's CPU time is added to the clock."""

import asyncio
import selectors
from collections import Counter
from types import SimpleNamespace

import pytest

from recalld_server.errors import CallError
from recalld_server.rpc import admission, run_queue
from recalld_server.settings import Settings

COST, CAPACITY = 0.01, 100
DELIVERY = 0.00025


class Simulation(selectors.DefaultSelector):
    def __init__(self):
        super().__init__()
        self.now = self.cpu = 0.0
        self.advice = []

    def select(self, timeout=None):
        self.now += max(timeout, 1e-5)
        return []

    def run(self, *loads):
        """For each load, its calls as pairs of an outcome and the seconds that it took."""

        async def together():
            return await asyncio.gather(*loads)

        loop = asyncio.SelectorEventLoop(self)
        loop.time = lambda: self.now
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.run(together())

    async def call(self, org, deadline, blocked):
        began = self.now
        claim = admission.Claim(self.admission, lambda: began + deadline - self.now)
        self.admission.queue.arrivals += 1
        try:
            claim.admit(org)
            await claim.start()
            await asyncio.sleep(blocked)
            for _ in range(10):
                self.now, self.cpu = self.now + COST / 10, self.cpu + COST / 10
                await asyncio.sleep(0)
            outcome = "served" if self.now - began < deadline else "late"
        except CallError as error:
            self.advice.append(error.retry_after)
            outcome = "refused" if self.now == began else "refused after a wait"
        except admission.DeadlineError:
            outcome = "not started"
        finally:
            claim.release()
        return outcome, self.now - began

    async def load(self, rate, seconds, orgs=("a",), deadline=2, blocked=0):
        calls = []
        for number in range(int(rate * seconds)):
            if (early := number / rate - self.now) > 0:
                await asyncio.sleep(early)
            calls.append(
                asyncio.create_task(self.call(orgs[number % len(orgs)], deadline, blocked))
            )
        return await asyncio.gather(*calls)

    async def delivered(self, orgs, rate):
        """As gRPC does it, one in every few passes. Each org's longest time from sent to served."""
        slowest, calls = Counter(), []

        async def call(org, sent):
            await self.call(org, 60, 0)
            slowest[org] = max(slowest[org], self.now - sent)

        for number, org in enumerate(orgs):
            await asyncio.sleep(max(number / rate - self.now, 0))
            for _ in range(3):
                self.now, self.cpu = self.now + DELIVERY / 3, self.cpu + DELIVERY / 3
                await asyncio.sleep(0)
            calls.append(asyncio.create_task(call(org, number / rate)))
        await asyncio.gather(*calls)
        return slowest


@pytest.fixture
def simulation(monkeypatch):
    made = Simulation()
    monkeypatch.setattr(admission, "time", SimpleNamespace(monotonic=lambda: made.now))
    monkeypatch.setattr(run_queue, "monotonic", lambda: made.now)
    for clock in ("thread_time", "process_time"):
        monkeypatch.setattr(run_queue, clock, lambda: made.cpu)
    monkeypatch.setattr(run_queue, "foreground_work", set())
    made.admission = admission.Admission(Settings())
    return made


def outcomes(calls):
    return Counter(outcome for outcome, _ in calls)


@pytest.mark.parametrize("orgs", [1, 20])
@pytest.mark.parametrize("deadline", [1, 2])
def test_at_twice_the_capacity_the_excess_is_refused_early(simulation, deadline, orgs):
    (calls,) = simulation.run(
        simulation.load(2 * CAPACITY, 10, [f"org{n}" for n in range(orgs)], deadline)
    )
    counts = outcomes(calls)
    assert counts["served"] > 0.85 * CAPACITY * 10
    assert counts["late"] == 0
    assert counts["refused"] > 2 * counts["refused after a wait"]
    assert simulation.advice[0] == 0.1 and simulation.advice[-1] > 5


def test_below_the_capacity_nothing_is_refused(simulation):
    (calls,) = simulation.run(simulation.load(0.8 * CAPACITY, 5, deadline=0.2))
    assert set(outcomes(calls)) == {"served"}


def test_a_quiet_org_passes_another_orgs_queue(simulation):
    noisy, quiet = simulation.run(
        simulation.load(10 * CAPACITY, 3, deadline=30), simulation.load(5, 3, ["quiet"])
    )
    assert outcomes(noisy)["refused"]
    assert max(seconds for _, seconds in quiet) < 0.15 and set(outcomes(quiet)) == {"served"}


@pytest.mark.parametrize("place", [50, 250, 500])
def test_a_quiet_org_waits_only_while_the_burst_before_its_call_is_delivered(simulation, place):
    orgs = ["noisy"] * 500
    orgs.insert(place, "quiet")
    (slowest,) = simulation.run(simulation.delivered(orgs, rate=5000))
    assert slowest["quiet"] < 0.16


def test_calls_that_wait_for_something_else_keep_no_slot(simulation):
    blocked, others = simulation.run(
        simulation.load(50, 3, deadline=30, blocked=10), simulation.load(20, 3)
    )
    assert set(outcomes(blocked + others)) == {"served"}
    assert max(seconds for _, seconds in others) < 0.1


def test_calls_keep_their_slots_while_threads_compute_for_them(simulation, monkeypatch):
    monkeypatch.setattr(run_queue, "foreground_work", {"a model's run"})
    (calls,) = simulation.run(simulation.load(50, 3, blocked=0.2))
    assert outcomes(calls)["refused"] > 50 and not outcomes(calls)["late"]


def test_no_call_starts_after_its_deadline(simulation):
    ((outcome, _),) = simulation.run(simulation.call("a", 0, 0))
    assert (outcome, simulation.cpu) == ("not started", 0)
