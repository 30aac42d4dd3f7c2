import asyncio

from benchmarks.corpus import embed
from recalld_server.profile.labelled import examples, vectors_file
from recalld_server.profile.rows import unit_vectors
from recalld_server.providers.factory import open_embedder
from recalld_server.settings import Settings


def test_the_built_in_vectors_are_the_default_models_of_todays_examples():
    embedder = asyncio.run(open_embedder(Settings()))
    file, texts = vectors_file(embedder.identity), [own.text for own in examples()]
    assert file.exists(), "run: python -m benchmarks.classifier --save-vectors"
    stored = unit_vectors([file.read_bytes()], embedder.dimensions)
    fresh = embed(texts[::100])
    pairs = list(zip(texts, stored, strict=True))[::100]
    assert min(fresh[text] @ vector for text, vector in pairs) > 0.98
