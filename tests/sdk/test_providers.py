"""Prompts go through the providers' official SDKs, and their answers are stored as they come."""

import json
from contextlib import ExitStack

import pytest

import recalld
from tests.sdk.providers import IMAGE_BASE64, PROVIDERS
from tests.support.fake_providers import ANSWER, SIGNATURE, THOUGHT, FakeProviders

each_provider = pytest.mark.parametrize("format", [provider.format for provider in PROVIDERS])


@pytest.fixture(scope="module")
def fake():
    with FakeProviders() as running:
        yield running


@pytest.fixture(scope="module")
def providers(fake):
    with ExitStack() as stack:
        made = {kind.format: kind(fake.url) for kind in PROVIDERS}
        for provider in made.values():
            stack.enter_context(provider.sdk)
        yield made


@pytest.fixture
def client(server, org):
    with recalld.Client(server.address, org_id=org) as client:
        client.remember("Has a peanut allergy", pinned=True)
        yield client


def step(client, provider, message, whole=True):
    assert client.ingest("s1", message).warnings == ()
    context = client.assemble_context(
        "s1", max_tokens=20_000, format=provider.format, instructions="Be brief."
    )
    provider.validate(context.prompt)
    response = provider.call(context.prompt)
    assert client.ingest("s1", response if whole else provider.inner(response)).warnings == ()
    return response


def converse(client, provider, whole=True):
    """A photo, then a question that takes a tool call."""
    step(client, provider, provider.photo("What is this?"), whole)
    response = step(client, provider, {"role": "user", "content": "Weather in Oslo?"}, whole)
    step(client, provider, provider.result(response, f"21 C says {provider.format}"), whole)


def last_request(fake):
    """google-genai writes bytes in the URL-safe alphabet, which Gemini takes as well."""
    sent = json.dumps(fake.requests[-1])
    for data in (IMAGE_BASE64, SIGNATURE):
        sent = sent.replace(data.translate(str.maketrans("+/", "-_")), data)
    return sent


@each_provider
@pytest.mark.parametrize("whole", [True, False], ids=["response", "message"])
def test_a_conversation_with_one_provider(client, providers, fake, format, whole):
    converse(client, providers[format], whole)
    sent = last_request(fake)
    for part in ("Be brief.", "peanut", IMAGE_BASE64, ANSWER, "Weather in Oslo?", '"weather"'):
        assert part in sent
    assert f"21 C says {format}" in sent
    assert (SIGNATURE in sent) == (format != "openai_chat")
    turns = list(client.hydrate("s1"))
    assert [turn.messages[-1].content for turn in turns] == [ANSWER, ANSWER]


@each_provider
def test_a_conversation_that_changes_providers(client, providers, fake, format):
    others = [provider for provider in providers.values() if provider.format != format]
    for provider in others:
        converse(client, provider)
    step(client, providers[format], {"role": "user", "content": "Thanks"})
    sent = last_request(fake)
    assert sent.count(IMAGE_BASE64) == 3
    assert all(f"21 C says {provider.format}" in sent for provider in others)
    assert THOUGHT not in sent and SIGNATURE not in sent
