"""Generated requests for every RPC: a few thousand, or RECALLD_FUZZ_REQUESTS."""

import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faults.reports import logged_errors, print_counts
from tests.fuzz.fuzzer import Fuzzer
from tests.fuzz.values import DIMENSIONS
from tests.support.api import METHODS

ASKED = int(os.environ.get("RECALLD_FUZZ_REQUESTS", "0"))
REQUESTS = ASKED or 3000
SEED = int(os.environ.get("RECALLD_FUZZ_SEED", "1"))
CLIENTS = 4


@pytest.mark.timeout(300 + REQUESTS // 10)
def test_every_request_is_answered_or_clearly_refused(
    start_server, empty_database, plain_extractor, request
):
    started = time.monotonic()
    common = ("--embedder-dimensions", DIMENSIONS, "--auto-compact-tokens", 1000)
    common += (*plain_extractor.flags, "--extractor-quiet-seconds", 1)
    # On the second server, some scopes get the indexes that large ones have, and some don't.
    in_postgres = ("--cache-mb", 0, "--hnsw-min-rows", 15, "--upkeep-interval", 2)
    servers = [
        start_server(*common, *flags, database_url=empty_database) for flags in ((), in_postgres)
    ]
    apis = [server.api for server in servers]

    with ThreadPoolExecutor(CLIENTS) as threads:
        fuzzers = [Fuzzer(f"{SEED}.{client}", apis) for client in range(CLIENTS)]
        try:
            list(threads.map(lambda fuzzer: fuzzer.run(-(-REQUESTS // CLIENTS)), fuzzers))
        finally:
            for fuzzer in fuzzers:
                fuzzer.stopping = True

    outcomes = sum((fuzzer.outcomes for fuzzer in fuzzers), Counter())
    if ASKED:
        codes = Counter(code for _, code in outcomes.elements())
        served = {name: outcomes[name, "OK"] for name in METHODS}
        print_counts(request, SEED, started, {"requests": codes, "served": served})
    problems = [f"{what}\n  {how}" for fuzzer in fuzzers for what, how in fuzzer.failures.items()]
    problems += [line for server in servers for line in logged_errors(server)]
    assert not problems, "\n".join(problems)
    assert [server.process.poll() for server in servers] == [None, None]
    assert [name for name in METHODS if not outcomes[name, "OK"]] == [], "never served"
