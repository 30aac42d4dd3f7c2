"""The server around its embedder: outages, hangs, batching and long text."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from google.rpc.error_details_pb2 import RetryInfo

from tests.memories.helpers import (
    KEYWORD,
    MATCH,
    SEMANTIC,
    at_once,
    count,
    notes,
    reasons,
    recalled,
    remember,
    remember_all,
    vector,
)
from tests.support.api import detail, refused
from tests.support.databases import temporary_database
from tests.support.fake_openai import ERROR_TEXT, FakeOpenAI
from tests.support.servers import Server, eventually

POOL_SIZE = 2


@pytest.fixture(scope="module")
def served(database_url):
    with FakeOpenAI() as provider, temporary_database(database_url) as url:
        flags = ("--embedder", "openai", "--embedder-url", provider.url, "--embedder-timeout", 8)
        with closing(Server(*flags, "--pool-size", POOL_SIZE, database_url=url)) as running:
            yield provider, running.start().api


@pytest.fixture
def provider(served):
    provider = served[0]
    provider.behaviour, provider.upcoming, provider.delay = "ok", [], 0
    provider.reject_containing = provider.max_inputs = provider.max_chars = None
    provider.reject_status = 400
    provider.requests.clear()
    return provider


@pytest.fixture
def api(served, provider):
    return served[1]


def unavailable():
    return refused("UNAVAILABLE", "EMBEDDER_UNAVAILABLE", "embedder")


@pytest.mark.parametrize("fault", ["down", "wrong_width"])
def test_during_an_outage_writes_are_refused_and_reads_use_keywords(api, provider, scope, fault):
    earlier = {"scope": scope, "memory": {"id": "tea", "content": "likes tea"}, "request_id": "r"}
    first = api.Remember(**earlier)
    remember(api, scope, "owns a bicycle", id="bicycle")
    provider.behaviour = fault

    with unavailable() as caught:
        remember(api, scope)
    assert detail(caught.value, RetryInfo)
    assert ERROR_TEXT not in caught.value.details()
    with unavailable():
        remember_all(api, scope, notes(2))
    with unavailable():
        api.recall(scope, "tea", mode=SEMANTIC)
    assert api.Remember(**earlier) == first
    assert count(api, scope) == 2

    (batch,) = api.Recall(scope=scope, query="tea", min_relevance=0.9)
    assert (batch.degraded, batch.hits[0].memory.id) == (True, "tea")
    assert not batch.hits[0].HasField("relevance")
    provider.behaviour = "ok"
    assert not api.Recall(scope=scope, query="tea")[0].degraded


@pytest.mark.parametrize(
    ("fault", "words"),
    [("openai_no_quota", "quota"), ("unauthorized", "API key"), ("rejected", "every text")],
)
def test_a_failure_that_no_retry_mends_has_a_status_that_is_not_retried(
    api, provider, scope, fault, words
):
    remember(api, scope, "likes tea")
    provider.behaviour = fault
    with refused("FAILED_PRECONDITION", "PROVIDER_FAILED", "embedder", words):
        remember(api, scope)
    with refused("FAILED_PRECONDITION", "PROVIDER_FAILED", "embedder", words):
        api.recall(scope, "tea", mode=SEMANTIC)
    (batch,) = api.Recall(scope=scope, query="tea")
    assert batch.degraded and len(batch.hits) == count(api, scope) == 1


def test_calls_that_need_no_vector_never_ask_the_embedder(api, provider, scope):
    own = vector(1, width=provider.dimensions)
    remember(api, scope, id="m", embedding=own)
    assert recalled(api, scope, "note", query_embedding=own) == recalled(api, scope) == ["m"]
    for mode in (KEYWORD, MATCH):
        assert recalled(api, scope, "note", mode=mode) == ["m"]
    assert provider.requests == []


def test_session_writes_go_on_during_an_outage(api, provider, session):
    provider.behaviour = "unauthorized"
    api.Ingest(session=session, messages=[{"role": "user", "content": "likes tea"}])
    (batch,) = api.Search(session=session, query="tea")
    assert (batch.degraded, len(batch.hits)) == (True, 1)
    provider.behaviour = "ok"
    api.Flush(session=session)
    assert api.search(session, "likes tea")[0].relevance == pytest.approx(1)


def test_other_calls_answer_while_more_calls_hang_than_there_are_connections(api, provider, scope):
    remember(api, scope, id="m")
    provider.requests.clear()
    provider.behaviour = "hang"
    with ThreadPoolExecutor(8) as pool:
        writes = [pool.submit(remember, api, scope, f"stuck {n}") for n in range(4)]
        reads = [pool.submit(api.Recall, scope=scope, query="note") for _ in range(4)]
        eventually(lambda: len(provider.requests) > POOL_SIZE)
        remember(api, scope, id="own", embedding=vector(1, width=provider.dimensions))
        assert recalled(api, scope, "note", mode=KEYWORD) == ["own", "m"]
        assert not any(write.done() for write in writes)
        assert all(read.result()[0].degraded for read in reads)
        for write in writes:
            with unavailable():
                write.result()
    assert count(api, scope) == 2


def test_concurrent_requests_share_batches_and_each_gets_its_own_vector(api, provider, scope):
    provider.delay = 0.3
    assert not reasons(at_once(lambda n: remember(api, scope, f"word{n}", id=f"m{n}"), 40))
    found = at_once(lambda n: api.recall(scope, f"word{n}", mode=SEMANTIC, limit=1)[0], 40)
    assert [(hit.memory.id, round(hit.relevance, 3)) for hit in found] == [
        (f"m{n}", 1) for n in range(40)
    ]
    sizes = [len(request.body["input"]) for request in provider.requests]
    assert sum(sizes) == 80 > len(sizes)


def test_queries_and_single_writes_go_ahead_of_bulk_work(api, provider, scope):
    remember(api, scope, id="first")
    provider.requests.clear()
    # The server keeps four requests in flight for each kind of work.
    provider.upcoming = ["hang"] * 4
    with ThreadPoolExecutor(4) as pool:
        bulk = [pool.submit(remember_all, api, scope, notes(100, f"b{n}-")) for n in range(4)]
        eventually(lambda: len(provider.requests) == 4)
        assert not api.Recall(scope=scope, query="note")[0].degraded
        remember(api, scope, id="second")
        assert count(api, scope) == 2
        assert [len(batch.result()) for batch in bulk] == [100] * 4


@pytest.mark.parametrize(("status", "reason"), [(400, "INVALID_FIELD"), (500, "PROVIDER_FAILED")])
def test_a_text_that_the_provider_fails_on_fails_only_its_own_call(
    api, provider, scope, status, reason
):
    provider.delay, provider.reject_containing, provider.reject_status = 0.05, "poison", status
    outcomes = at_once(lambda n: remember(api, scope, "poison" if n == 12 else f"note {n}"), 16)
    assert reasons(outcomes) == [outcomes[12]] == [reason]
    assert count(api, scope) == 15


@pytest.mark.parametrize("place", [0, 17, 39])
def test_a_refused_batch_names_the_memory(api, provider, scope, place):
    provider.reject_containing = "poison"
    texts = {f"m{n}": "poison" if n == place else f"note {n}" for n in range(40)}
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", f"memories[{place}]", "embedder"):
        remember_all(api, scope, texts)
    assert count(api, scope) == 0


def test_a_query_longer_than_the_providers_window_is_cut_to_fit(api, provider, scope):
    remember(api, scope, "likes tea", id="tea")
    provider.max_chars = 2000
    assert recalled(api, scope, "who likes tea " * 500, mode=SEMANTIC) == ["tea"]


def test_a_batch_or_a_memory_too_large_for_the_provider_is_sent_in_parts(api, provider, scope):
    provider.max_inputs = 10
    remember_all(api, scope, notes(20))
    text = " ".join(f"Invoice {n} was filed with the accounts office." for n in range(190))
    remember(api, scope, "Minutes", id="long", parts=[{"text": f"{text}\nBiscuit fears thunder"}])
    assert count(api, scope) == 21
    assert recalled(api, scope, "Biscuit fears thunder", mode=SEMANTIC, limit=1) == ["long"]


def test_the_local_model_finds_meaning_beyond_its_window(start_server, empty_database, scope):
    api = start_server("--embedder", "local", database_url=empty_database).api
    filler = " ".join(f"Invoice {n} was filed with the accounts office." for n in range(60))
    fact = (
        "My dog Biscuit is terrified of thunderstorms. When it rumbles he hides under the bed,"
        " trembling, and no treat will bring him out. Lightning makes him howl, and heavy rain"
        " makes him pace all night. The vet suggested a snug vest and a quiet room for such days."
    )
    remember(api, scope, "Minutes", id="long", parts=[{"text": filler}, {"text": fact}])
    remember(api, scope, "Minutes", id="filler", parts=[{"text": filler}])
    remember_all(api, scope, {"seat": "Prefers aisle seats", "food": "Allergic to peanuts"})
    scanning = start_server("--embedder", "local", "--cache-mb", 0, database_url=empty_database)
    for path in (api, scanning.api):
        best, second = path.recall(scope, "which pet fears bad weather", mode=SEMANTIC, limit=2)
        assert best.memory.id == "long"
        assert best.relevance > second.relevance + 0.1
        assert recalled(path, scope, "where to sit on a plane", limit=1) == ["seat"]
