"""What the clients have beyond the scenario: examples, and tests that need a server."""

import subprocess

import pytest

import recalld
from clients.conformance.programs import CLIENTS, run, succeeded
from tests.support.fake_providers import ANSWER, FakeProviders
from tests.support.faulty_proxy import FaultyProxy

QUICKSTARTS = {
    "go": [CLIENTS / "go/build/quickstart"],
    "typescript": ["node", CLIENTS / "typescript/build/examples/quickstart.js"],
}
LIVE_TESTS = {
    "go": [CLIENTS / "go/build/live.test"],
    "typescript": ["node", CLIENTS / "typescript/build/test/live.js"],
    "java": [CLIENTS / "java/run-class", "dev.recalld.conformance.Live"],
    "rust": [CLIENTS / "rust/target/debug/examples/live"],
}


@pytest.mark.parametrize("language", QUICKSTARTS)
def test_quickstart(language, secure):
    output = succeeded(run(*QUICKSTARTS[language], env=secure))
    assert output.startswith("Recalled: Prefers aisle seats\nTurns: ")
    assert "I fly to Oslo on Monday." in output


@pytest.mark.parametrize("language", LIVE_TESTS)
def test_own_live_tests(language, server):
    with FaultyProxy(server.address) as proxy:
        proxy.cut_after(4_000_000)
        env = {"RECALLD_ADDRESS": server.address, "CUT_ONCE_ADDRESS": proxy.address}
        succeeded(run(*LIVE_TESTS[language], env=env))
    assert proxy.faults == 1


def test_typescript_turns_go_through_the_official_sdks(server):
    with FakeProviders() as fake:
        env = {"RECALLD_ADDRESS": server.address, "PROVIDERS_URL": fake.url}
        succeeded(run("node", CLIENTS / "typescript/build/test/providers.js", env=env))
    assert len(fake.requests) == 8
    for second_turn in map(str, fake.requests[1::2]):
        assert all(part in second_turn for part in ("Be brief.", "Hello", ANSWER, "Thanks"))


@pytest.fixture
def go_summarizer():
    command = [CLIENTS / "go/build/summarizer", "-listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()


def test_the_server_compacts_through_the_go_summarizer(go_summarizer, start_server, org):
    running = start_server("--summarizer", "grpc", "--summarizer-address", go_summarizer)
    aside = " What follows is an aside that no summary needs." * 20
    messages = [recalld.Message("user", f"Fact {i}.{aside}", name="Ada") for i in range(10)]
    with recalld.Client(running.address, api_key="", org_id=org) as client:
        client.ingest("s1", messages)
        stats = client.compact("s1", threshold=3, fresh_tail=2, leaf_chunk=4, condensed_chunk=2)
        condensed = client.get_context_entries("s1", max_tokens=4000)[0]
        leaves = client.expand("s1", condensed.id)

    assert stats.summaries_created == 3
    assert [leaf.content for leaf in leaves] == [
        "\n".join(f"Ada: Fact {i}." for i in chunk) for chunk in (range(4), range(4, 8))
    ]
    assert condensed.content == "Ada: Fact 0.\nAda: Fact 4."
    assert {entry.summary.summarizer for entry in (condensed, *leaves)} == {"grpc"}
