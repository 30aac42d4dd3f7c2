"""Recall as data grows: `python -m benchmarks.scale [large] [million] [rush] [hnsw] [disk]`."""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean

import numpy as np
import psycopg
from psycopg import sql

import recalld
from benchmarks import harness
from benchmarks.corpus import Corpus
from benchmarks.harness import progress, time_ms
from benchmarks.results import Comparison, in_turn, print_comparisons
from recalld_server.db.scopes import ScopeRef
from recalld_server.settings import Settings

_ROUNDS = 280
_SCOPES = 1000
_RUSH_SCOPES = 8
_RUSH_ROUNDS = 3
_HNSW_ROWS = 20_000
_HNSW_TIMEOUT = 900


def _recall(
    corpus: Corpus,
    client: recalld.Client,
    user: str,
    store: str = "",
    mode: recalld.RecallMode = "hybrid",
) -> Callable[[int], float]:
    def timed(number: int) -> float:
        query = corpus.queries[number]
        vector = corpus.vectors[query]
        return time_ms(
            lambda: client.recall(
                query, user_id=user, store_id=store, query_embedding=vector, mode=mode
            )
        )

    return timed


def _settle(url: str) -> None:
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("VACUUM ANALYZE")
        connection.execute("CHECKPOINT")


def large(corpus: Corpus) -> None:
    with (
        harness.database() as url,
        harness.server(url) as server,
        recalld.Client(server.address) as client,
    ):
        store = client.create_store("large", max_memories=100_000).id
        corpus.load(client, "small", corpus.texts(10_000), store)
        corpus.load(client, "large", corpus.texts(100_000), store)
        _settle(url)
        calls = {user: _recall(corpus, client, user, store) for user in ("small", "large")}
        print(f"A cold scope of 100,000 loads and answers in {calls['large'](0):.0f} ms.\n")
        times = in_turn(calls, rounds=_ROUNDS)
    what = "`Recall`, scope of 100,000"
    print_comparisons([Comparison(what, times["large"], "a scope of 10,000", times["small"])])


def _copy_scope(url: str, original: ScopeRef, users: list[str]) -> None:
    """In SQL, which is several times quicker than a million writes."""
    changed = {
        "scopes": {"id": "%(scope)s", "user_id": "%(user)s"},
        "memories": {
            "scope_id": "%(scope)s",
            "locator": "gen_random_uuid()",
            "fingerprint": "gen_random_uuid()",
        },
    }
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("SET synchronous_commit = off")
        for table, values in changed.items():
            empty = connection.execute(sql.SQL("TABLE {} LIMIT 0").format(sql.Identifier(table)))
            columns = ", ".join(values.get(c.name, c.name) for c in empty.description or ())
            copy = (
                f"INSERT INTO {table} SELECT {columns} FROM {table}"
                f" WHERE org_id = %(org)s AND {next(iter(values))} = %(original)s"
            )
            for user in users:
                scope = ScopeRef.of_store(original.org, original.store or "", user)
                connection.execute(
                    copy.encode(), {**scope.params, "user": user, "original": original.id}
                )


def million(corpus: Corpus) -> None:
    texts, users = corpus.texts(1000), [f"u{number}" for number in range(1, _SCOPES)]
    with (
        harness.database() as crowded_url,
        harness.database() as alone_url,
        harness.server(crowded_url) as crowded_server,
        harness.server(alone_url) as alone_server,
        recalld.Client(crowded_server.address) as crowded,
        recalld.Client(alone_server.address) as alone,
    ):
        for client in (crowded, alone):
            corpus.load(client, "u0", texts)
        original = ScopeRef.of_store("default", crowded.get_store().id, "u0")
        _copy_scope(crowded_url, original, users)
        for url in (crowded_url, alone_url):
            _settle(url)
        progress("reading every scope, to fill the cache")
        for number, user in enumerate(users):
            _recall(corpus, crowded, user)(number % len(corpus.queries))
        calls = {"crowded": _recall(corpus, crowded, "u0"), "alone": _recall(corpus, alone, "u0")}
        times = in_turn(calls, rounds=_ROUNDS)
        peak = crowded_server.memory_mb(peak=True)
    what = "`Recall`, scope of 1,000 among 1,000,000"
    print_comparisons([Comparison(what, times["crowded"], "the scope alone", times["alone"])])
    print(f"The server's peak memory is {peak:.0f} MB, with a cache of {Settings().cache_mb} MB.\n")


def rush(corpus: Corpus) -> None:
    """Large scopes that are all wanted at once, and don't all fit."""
    users = [f"u{number}" for number in range(_RUSH_SCOPES)]
    with (
        harness.database() as url,
        harness.server(url) as server,
        recalld.Client(server.address, timeout=300) as client,
        ThreadPoolExecutor(len(users)) as pool,
    ):
        store = client.create_store("large", max_memories=100_000).id
        corpus.load(client, users[0], corpus.texts(100_000), store)
        _copy_scope(url, ScopeRef.of_store("default", store, users[0]), users[1:])
        _settle(url)

        def search(user: str) -> None:
            for number in range(_RUSH_ROUNDS):
                _recall(corpus, client, user, store)(number)

        list(pool.map(search, users))
        peak = server.memory_mb(peak=True)
    print(f"With {len(users)} scopes of 100,000 wanted at once, peak memory is {peak:.0f} MB.\n")


def _allow_hnsw(url: str) -> str:
    """Has an older pgvector report 0.8.4. Its bugs need a vacuum of deleted rows."""
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
        connection.execute("UPDATE pg_extension SET extversion = '0.8.4' WHERE extname = 'vector'")
    return url


def hnsw(corpus: Corpus) -> None:
    texts = corpus.texts(_HNSW_ROWS)
    ids, matrix = list(texts), np.array([corpus.vectors[text] for text in texts.values()])
    with (
        harness.database() as url,
        harness.server(_allow_hnsw(url), "--cache-mb", 0, "--upkeep-interval", 1) as server,
        recalld.Client(server.address) as client,
        psycopg.connect(url, autocommit=True) as connection,
    ):
        store = client.create_store("large", max_memories=_HNSW_ROWS).id
        corpus.load(client, "u", texts, store)
        deadline = time.monotonic() + _HNSW_TIMEOUT
        while connection.execute("SELECT count(*) FROM large_rows").fetchall()[0][0] < _HNSW_ROWS:
            if time.monotonic() > deadline:
                raise SystemExit("the scope was not indexed in time")
            time.sleep(1)
        _settle(url)

        def share_found(query: str) -> float:
            vector = corpus.vectors[query]
            hits = client.recall(
                user_id="u", store_id=store, query_embedding=vector, mode="semantic"
            )
            exact = {ids[place] for place in np.argsort(-(matrix @ vector))[:10]}
            return len(exact.intersection(hit.memory.id for hit in hits)) / 10

        found = fmean(map(share_found, corpus.queries))
        modes: list[recalld.RecallMode] = ["semantic", "hybrid"]
        times = in_turn({m: _recall(corpus, client, "u", store, m) for m in modes}, rounds=60)
        ((scans,),) = connection.execute(
            "SELECT idx_scan FROM pg_stat_user_indexes WHERE indexrelname = 'large_rows_vectors'"
        )
    if not scans:
        raise SystemExit("the searches did not use the HNSW index")
    print(
        f"With the cache off, HNSW finds {found:.3f} of the exact top 10 among {_HNSW_ROWS:,}."
        f" Medians: semantic {times['semantic'].p50:.1f} ms, hybrid {times['hybrid'].p50:.1f} ms.\n"
    )


def disk(corpus: Corpus) -> None:
    """The growth of all tables and indexes, for messages of running text."""
    size = """SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"""
    rows = []
    with (
        harness.database() as url,
        harness.server(url, "--no-auto-compact") as server,
        recalld.Client(server.address, timeout=600) as client,
        psycopg.connect(url, autocommit=True) as connection,
    ):

        def stored_bytes() -> int:
            connection.execute("VACUUM FULL")
            return int(connection.execute(size).fetchall()[0][0])

        # The first user's message makes the server store the profile's classifier.
        client.ingest("first", [recalld.Message("user", "I live in Ghent.")], user_id="other")
        client.flush(user_id="other")
        for chars, count in ((200, 500), (2000, 100), (8000, 40)):
            before = stored_bytes()
            texts = (corpus.prose[n * chars : (n + 1) * chars] for n in range(count))
            client.ingest(f"s{chars}", [recalld.Message("user", t) for t in texts], user_id="u")
            client.flush(user_id="u")
            rows.append((f"{chars:,}", f"{(stored_bytes() - before) / count / 1000:.1f}"))
    harness.print_table(["Characters in a message", "Disk, KB"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (large, million, rush, hnsw, disk)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="all of them by default")
    if unknown := set(chosen := parser.parse_args().parts or list(parts)) - parts.keys():
        parser.error(f"no such part: {', '.join(unknown)}")
    corpus = Corpus()
    for name in chosen:
        progress(name)
        parts[name](corpus)


if __name__ == "__main__":
    main()
