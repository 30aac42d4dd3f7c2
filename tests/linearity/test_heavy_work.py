"""Large inputs are worked on whole, and other calls go on meanwhile."""

import asyncio
import threading
import time
import tracemalloc
import unicodedata

import pytest

from benchmarks.texts import KINDS, text_of_kind
from recalld_server.background import HEAVY_BYTES, current_org, off_loop, run_by_size
from recalld_server.providers import token_pieces, tokens
from recalld_server.sessions.rendering import escape, escape_quoted
from recalld_server.text import analysis
from recalld_server.text.normal_forms import normalize
from recalld_server.text.snippets import Matcher


@pytest.mark.parametrize("kind", KINDS)
def test_tokens_are_those_of_the_whole(kind):
    text = text_of_kind(kind, 70_000)
    pieces = [piece for part in token_pieces.split_pieces(text) for piece in part]
    assert pieces == token_pieces._ANY_PIECE.findall(text)


@pytest.mark.parametrize("filler", ["plain ", "café ", "한국말 "])
def test_the_last_word_of_the_longest_text_is_found(filler):
    text = filler * ((2**20 - 10) // len(filler.encode())) + "Tromsø"
    term = analysis.analyze_query("tromso", hints=False).ids[0]
    assert term in analysis.analyze_document(text).terms


def test_a_substring_is_marked_at_the_end_of_a_long_text_in_any_case():
    snippet, _ = Matcher("İsparta(", substrings=True).snippet("plain " * 20_000 + "ısparTA(")
    assert snippet.endswith("**ısparTA(**")


def test_each_repeat_of_a_substring_in_the_snippet_is_marked():
    snippet, _ = Matcher("ab", substrings=True).snippet("x" * 999 + "ab-" * 9999)
    assert snippet.endswith("**ab**-" * 50 + "…")


def test_many_short_lines_are_all_escaped_in_little_memory():
    text = "# a\r\n- 2024-01-02 b\u2028" * 3000
    assert escape_quoted(text) == "\\# a\r\n\\- 2024-01-02 b\u2028" * 3000
    text = "a\n" * 200_000
    tracemalloc.start()
    try:
        assert escape(text) == text
        assert tracemalloc.get_traced_memory()[1] < 5 * len(text)
    finally:
        tracemalloc.stop()


def test_ligatures_are_expanded_only_up_to_a_limit():
    # Each is four words in 18 characters.
    assert 2**20 // 6 < analysis.analyze_document("\ufdfa" * 200_000).length < 2**20 // 4


def test_long_text_is_normalized_as_short_text_is():
    text = "e\u0301\u1112\u1161\u11ab" * 20_001
    assert normalize("NFC", text) == unicodedata.normalize("NFC", text)


def test_a_long_run_of_marks_costs_no_more_than_prose():
    def cpu(text):
        started = time.thread_time()
        analysis.analyze_document(text)
        return time.thread_time() - started

    # Normalized whole, the marks take over a hundred times as long.
    assert cpu("a" + "\u0316\u0301" * 50_000) < 20 * cpu(text_of_kind("prose", 200_000))


def test_cutting_to_a_budget_counts_the_text_a_few_times():
    text, counted = text_of_kind("prose", 600_000), []

    def count(own):
        counted.append(len(own))
        return tokens.estimate_tokens(own)

    start = tokens.longest_prefix(text, 120_000, count)
    assert text.startswith(start)
    assert 119_900 < tokens.estimate_tokens(start) <= 120_000
    assert sum(counted) < 4 * len(start)


def test_only_large_work_leaves_the_loop():
    async def main():
        assert await run_by_size(HEAVY_BYTES, threading.get_ident) == threading.get_ident()
        assert await run_by_size(HEAVY_BYTES + 1, threading.get_ident) != threading.get_ident()

    asyncio.run(main())


def test_many_small_steps_let_other_tasks_run():
    order = []

    async def steps(name, count):
        for _ in range(count):
            await run_by_size(1, time.sleep, 0.001)
            order.append(name)

    async def main():
        await asyncio.gather(steps("long", 30), steps("short", 1))

    asyncio.run(main())
    assert order[-1] == "long"


def test_an_org_has_two_threads_even_when_it_cancels_its_calls():
    started, release = [], threading.Event()

    def work(number):
        started.append(number)
        release.wait(60)

    async def as_org(org, *call):
        current_org.set(org)
        return await off_loop(*call)

    async def main():
        calls = [asyncio.create_task(as_org("noisy", work, n)) for n in range(40)]
        while len(started) < 2:
            await asyncio.sleep(0.001)
        calls[0].cancel()
        try:
            assert await as_org("quiet", sum, [1, 2]) == 3
            assert sorted(started) == [0, 1]
        finally:
            release.set()
        await asyncio.gather(*calls[1:])
        assert len(started) == 40

    asyncio.run(main())
