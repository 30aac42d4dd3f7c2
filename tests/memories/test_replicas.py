"""No read misses what another server has acknowledged, and a cache changes no answer."""

import random
from datetime import timedelta
from functools import partial

import pytest

from tests.memories.helpers import (
    HYBRID,
    KEYWORD,
    MATCH,
    MODES,
    PAST,
    SEMANTIC,
    at_once,
    count,
    notes,
    recalled,
    remember,
    remember_all,
    total,
    vector,
)
from tests.support.metrics import read_metric
from tests.support.servers import eventually, free_port

# None is a stop word, or shares a stem with another, or is part of another.
WORDS = ["amber", "birch", "cobalt", "dune", "elm", "fjord", "granite", "heron"]


def test_each_read_sees_the_write_before_it_among_other_writers(replicas, scope):
    reader, writer = replicas

    def write_and_read(n):
        name, word = f"m{n}", WORDS[n]
        steps = [
            (lambda: remember(writer, scope, word, id=name), [name]),
            (lambda: remember(writer, scope, "something else", id=name), []),
            (lambda: remember(writer, scope, word, id=name), [name]),
            (lambda: writer.Forget(scope=scope, id=name), []),
            (lambda: remember(writer, scope, word, id=name), [name]),
            (lambda: remember(writer, scope, word, id=name, expires_at=PAST), []),
            (lambda: remember(writer, scope, word, id=name), [name]),
            (lambda: writer.Forget(scope=scope, id=name, purge=True), []),
        ]
        for write, expected in steps * 3:
            write()
            (batch,) = reader.Recall(scope=scope, query=word, mode=KEYWORD)
            assert ([hit.memory.id for hit in batch.hits], batch.total) == (expected, len(expected))

    assert at_once(write_and_read, 4) == [None] * 4


def test_a_scope_that_is_erased_and_refilled_is_not_mistaken_for_the_old_one(replicas, org, scope):
    reader, writer = replicas
    for word in WORDS[:3]:
        remember(writer, scope, word, id=word)
        assert recalled(reader, scope, word, mode=KEYWORD) == [word]
        writer.Erase(org_id=org, user_id="u1")


class Model:
    """The active memories of a scope, oldest write first, beside a server that gets each change."""

    def __init__(self, scope, seed):
        self.scope = scope
        self.random = random.Random(seed)
        self.active = {}

    def direction(self):
        return [self.random.gauss(0, 1) for _ in range(4)]

    def memory(self):
        return {
            "id": f"m{self.random.randrange(30)}",
            "content": " ".join(self.random.choices(WORDS, k=self.random.randint(1, 5))),
            "importance": self.random.randint(1, 10),
            "tags": self.random.sample(["x", "y"], self.random.randint(0, 2)),
            "embedding": vector(*self.direction()),
        }

    def change(self, api):
        memory, old = self.memory(), self.random.choice([*self.active, "m0"])
        action = self.random.choice(["one", "batch", "batch", "forget", "purge", "expire", "over"])
        if action in ("forget", "purge"):
            api.Forget(scope=self.scope, id=old, purge=action == "purge")
            self.active.pop(old, None)
        elif action == "expire":
            remember(api, self.scope, id=old, ttl=timedelta(microseconds=1))
            self.active.pop(old, None)
        elif action == "batch":
            batch = [memory, *(self.memory() for _ in range(3))]
            remember_all(api, self.scope, batch)
            self.active |= {each["id"]: each for each in batch}
        else:
            superseded = (
                old if action == "over" and old in self.active.keys() - {memory["id"]} else ""
            )
            api.Remember(scope=self.scope, memory=memory, supersedes=superseded)
            self.active.pop(superseded, None)
            self.active[memory["id"]] = memory

    def qualifying(self, mode, words, tags):
        holds = {KEYWORD: any, MATCH: all}.get(mode, lambda found: True)
        return {
            name: memory
            for name, memory in self.active.items()
            if set(tags) <= set(memory["tags"]) and holds(w in memory["content"] for w in words)
        }


def cosine(a, b):
    def dot(u, v):
        return sum(x * y for x, y in zip(u, v, strict=True))

    return dot(a, b) / (dot(a, a) * dot(b, b)) ** 0.5


@pytest.mark.parametrize("seed", range(3))
def test_a_warm_cache_agrees_with_a_model_and_with_postgres(replicas, scope, seed):
    model = Model(scope, seed)
    for _ in range(60):
        for _ in range(model.random.randint(1, 3)):
            model.change(model.random.choice(replicas))
        mode, words = model.random.choice(MODES), model.random.sample(WORDS, 2)
        tags, toward = model.random.choice([[], ["x"], ["x", "y"]]), vector(*model.direction())
        request = {"mode": mode, "filter": {"tags": tags}, "query_embedding": toward}
        limit = model.random.choice([3, 50])
        (cached,), (scanned,) = (
            api.Recall(scope=scope, query=" ".join(words), limit=limit, **request)
            for api in replicas
        )
        expected = model.qualifying(mode, words, tags)
        names = [hit.memory.id for hit in cached.hits]

        assert cached.total == scanned.total == len(expected)
        assert len(set(names)) == min(limit, len(expected))
        assert [hit.memory.content for hit in cached.hits] == [
            expected[name]["content"] for name in names
        ]
        assert names == [hit.memory.id for hit in scanned.hits]
        assert [hit.score for hit in cached.hits] == pytest.approx(
            [hit.score for hit in scanned.hits], abs=1e-3
        )
        cosines = {name: cosine(toward, memory["embedding"]) for name, memory in expected.items()}
        if mode == SEMANTIC:
            assert names == sorted(cosines, key=cosines.get, reverse=True)[:limit]
        if mode in (SEMANTIC, HYBRID):
            relevances = [hit.relevance for hit in cached.hits]
            assert relevances == pytest.approx([cosines[name] for name in names], abs=1e-5)
    assert count(replicas[0], scope) == len(model.active)


@pytest.fixture
def tiny_cache(start_server):
    """A server's API, and a reader of its metrics."""
    address = f"127.0.0.1:{free_port()}"
    server = start_server("--cache-mb", 1, "--metrics-listen", address)
    return server.api, partial(read_metric, address)


def test_a_bulk_write_evicts_nothing_and_bars_no_scope(tiny_cache, org, scope):
    (tiny, metric), other = tiny_cache, {**scope, "user_id": "u2"}
    for own in (other, scope):
        remember_all(tiny, own, notes(5))
        recalled(tiny, own, "note")
    remember_all(tiny, scope, notes(1000, "bulk"))
    assert total(tiny, scope, "note") == 1005
    tiny.Erase(org_id=org, user_id="u1")
    remember_all(tiny, scope, notes(20))
    recalled(tiny, scope, "note")
    hits = metric("cache_hits_total")
    assert [total(tiny, own, "note") for own in (other, scope)] == [5, 20]
    assert metric("cache_hits_total") == hits + 2


def test_a_tiny_cache_evicts_and_stays_right(tiny_cache, api, scope):
    tiny, metric = tiny_cache
    # Two of these fit at once.
    scopes = [{**scope, "user_id": f"u{n}"} for n in range(4)]
    for own in scopes:
        remember_all(api, own, notes(250))
    for turn in range(3):
        for own in scopes:
            remember(api, own, f"{WORDS[turn]} {own['user_id']}", id=WORDS[turn])
            api.Forget(scope=own, id=f"m{turn}", purge=True)
        found = at_once(lambda n, word=WORDS[turn]: tiny.Recall(scope=scopes[n], query=word)[0], 4)
        assert [(batch.hits[0].memory.content, batch.total) for batch in found] == [
            (f"{WORDS[turn]} u{n}", 250) for n in range(4)
        ]
        assert 0 < metric("cache_bytes") <= 2**20
    assert metric("cache_loads_total") > len(scopes)
    # A scope's load, which evicts another, follows its first search.
    eventually(lambda: metric("cache_scopes") < len(scopes))

    # One outgrows the cache by its rows, and one by the passages of its long texts.
    remember_all(api, scopes[0], notes(400, "more"))
    remember_all(api, scopes[1], notes(8, "long", parts=[{"text": "many words " * 5000}]))
    for own, size in ((scopes[0], 650), (scopes[1], 258)) * 2:
        assert (recalled(tiny, own, WORDS[0])[0], total(tiny, own, "note")) == (WORDS[0], size)
    assert metric("cache_bytes") <= 2**20
