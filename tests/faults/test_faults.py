"""Each kind of fault once, or RECALLD_SOAK_FAULTS faults, under writers and a watcher."""

import os
import time
from collections import Counter

import pytest

from tests.faults.checks import audit
from tests.faults.faults import Faults, schedule
from tests.faults.reports import logged_errors, print_counts
from tests.faults.rig import Client, Rig
from tests.faults.watcher import Watcher
from tests.faults.writers import Crowd, Ledger

FAULTS = int(os.environ.get("RECALLD_SOAK_FAULTS", "0"))
SEED = int(os.environ.get("RECALLD_SOAK_SEED", "1"))


@pytest.mark.timeout(600 + 20 * FAULTS)
def test_every_acknowledged_write_survives_exactly_once(request):
    started, kinds, ledger = time.monotonic(), schedule(FAULTS, SEED), Ledger("live")
    with Rig() as rig, Watcher(ledger.org, rig.servers[::-1]) as watcher:
        client = Client(*rig.apis.values())
        faults = Faults(rig, ledger, client, watcher, SEED)
        with Crowd(ledger, client, SEED) as crowd:
            for number, kind in enumerate(kinds, 1):
                print(f"{time.monotonic() - started:6.1f} s: fault {number}, {kind}", flush=True)
                faults.strike(kind)
                crowd.raise_failures()

        clients = [Client(api) for api in rig.apis.values()]
        for expected in faults.ledgers:
            assert audit(expected, clients, rig.url) == [], expected.org
        assert watcher.audit(ledger, client) == []
        actions = Counter(event["action"] for event in watcher.events)
        for server in rig.servers:
            assert logged_errors(server) == []

    writes = {"Remember", "BatchRemember", "Forget", "PushTurn", "Ingest", "Compact"}
    assert ledger.acknowledged.keys() >= writes
    if FAULTS:
        assert ledger.redacted and ledger.confided and all(ledger.state.values())
        counts = {
            "faults": Counter(kinds),
            "acknowledged writes": ledger.acknowledged,
            "events": actions,
            "failed attempts": client.refusals,
            "abandoned writes": {"whole or absent": len(ledger.abandoned)},
        }
        print_counts(request, SEED, started, counts)
