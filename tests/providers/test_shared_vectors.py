"""A message that was just a query is not embedded again for storage."""

import asyncio

import numpy as np
import pytest

from recalld_server.background import current_org
from recalld_server.providers.embedders.base import EmbedderError
from tests.support.servers import eventually
from tests.support.tiny_models import write_encoder

TEXT = "Where did I park?"


def sent(provider):
    return [text for request in provider.requests for text in request.body["input"]]


async def test_a_query_that_is_still_running_gives_its_vector(provider, open_embeddings):
    embeddings = await open_embeddings()
    provider.delay = 0.05
    query, (other, stored) = await asyncio.gather(
        embeddings.query(TEXT), embeddings.documents(["Hello", TEXT], backlog=True)
    )
    assert sorted(sent(provider)) == ["Hello", TEXT]
    assert np.array_equal(stored, [query]) and np.allclose(other, [provider.vector("Hello")])


@pytest.mark.parametrize("why", ["prefixes", "another org", "a failure"])
async def test_a_vector_is_not_shared_with(provider, open_embeddings, why):
    embeddings = await open_embeddings(**({"query_prefix": "query: "} if why == "prefixes" else {}))
    if why == "a failure":
        provider.upcoming = ["unauthorized"]
        with pytest.raises(EmbedderError):
            await embeddings.query(TEXT)
    else:
        await embeddings.query(TEXT)
    current_org.set("other" if why == "another org" else "")
    provider.requests.clear()
    (stored,) = await embeddings.documents([TEXT], backlog=True)
    assert sent(provider) == [TEXT] and np.allclose(stored, [provider.vector(TEXT)])


async def test_a_local_model_runs_once_for_a_question_that_it_expects(open_embeddings, tmp_path):
    embeddings = await open_embeddings("local", model=str(write_encoder(tmp_path, ["park"])))
    model, ran = embeddings.embedder._model, []
    embed = model.embed
    model.embed = lambda prefix, text: (ran.append(text), embed(prefix, text))[1]
    embeddings.expect_query(TEXT)
    # The model is busy, so a flood of writes can't make a queue of queries.
    embeddings.expect_query("Where did I eat?")
    await asyncio.to_thread(eventually, lambda: ran)
    query = await embeddings.query(TEXT)
    (stored,) = await embeddings.documents([TEXT], backlog=True)
    assert ran == [TEXT] and np.array_equal(stored, [query])


async def test_a_provider_is_not_asked_ahead(provider, open_embeddings):
    embeddings = await open_embeddings()
    embeddings.expect_query(TEXT)
    await embeddings.query("Hello")
    assert sent(provider) == ["Hello"]
