"""Compact, Expand and compaction in the background."""

import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.operations.support import until_waiting
from tests.sessions.talk import (
    FOLD_ALL,
    assert_lossless,
    chat,
    compact,
    ids,
    ingest,
    push,
    user,
)
from tests.support.api import refused
from tests.support.servers import eventually


def depths(api, session):
    return [entry.depth for entry in api.context_entries(session)]


def test_ten_messages_give_one_summary(api, session):
    given = [m | {"timestamp": {"seconds": 86400 * (n + 1)}} for n, m in enumerate(chat(10))]
    ingest(api, session, given)
    before = api.GetContext(session=session, max_tokens=5000).token_count
    stats = compact(api, session, threshold=8, fresh_tail=3, leaf_chunk=4)
    assert (stats.messages_compacted, stats.summaries_created) == (4, 1)
    assert stats.duration.ToMicroseconds() > 0 and not stats.allowance_spent
    saved = before - api.GetContext(session=session, max_tokens=5000).token_count
    assert saved > 0 and stats.tokens_saved == pytest.approx(saved, rel=0.25)

    summary, *rest = assert_lossless(api, session)
    assert (summary.id, summary.role, ids(rest)) == (11, "summary", [5, 6, 7, 8, 9, 10])
    info = summary.summary
    assert (info.message_count, info.summarizer) == (4, "deterministic")
    assert (summary.timestamp.seconds, info.end_timestamp.seconds) == (86400, 4 * 86400)
    assert ingest(api, session, chat(1)) == [12]


def test_the_default_policy_starts_above_24_entries(api, session):
    assert not compact(api, session).summaries_created
    ingest(api, session, chat(24))
    assert not compact(api, session).summaries_created
    ingest(api, session, chat(1))
    compact(api, session)
    assert depths(api, session) == [1] + [0] * 17


def test_leaves_fold_first_and_passes_are_counted(api, session):
    ingest(api, session, chat(11))
    policy = {"threshold": 0, "fresh_tail": 1, "leaf_chunk": 2, "condensed_chunk": 2}
    assert compact(api, session, **policy, max_passes=5).allowance_spent
    assert depths(api, session) == [1, 1, 1, 1, 1, 0]
    stats = compact(api, session, **policy)
    assert (stats.summaries_created, stats.messages_compacted) == (3, 0)
    assert not stats.allowance_spent and depths(api, session) == [3, 1, 0]


def test_a_call_makes_progress_however_slow_the_database_is(start_server, empty_database, session):
    api = start_server("--compact-max-seconds", 0.1, database_url=empty_database).api
    ingest(api, session, chat(12))
    api.Flush(session=session)
    with ThreadPoolExecutor(1) as caller, psycopg.connect(empty_database) as holder:
        holder.execute("LOCK sessions")
        compacting = caller.submit(compact, api, session, **FOLD_ALL, leaf_chunk=4)
        until_waiting(empty_database, 1)
        time.sleep(0.2)
    stats = compacting.result()
    assert (stats.summaries_created, stats.allowance_spent) == (1, True)


@pytest.mark.parametrize("content", ["", " ", "k", "!!!", "#\n" * 30, "😀"], ids=repr)
def test_a_summary_of_next_to_nothing_is_neither_empty_nor_dearer(manual, exact, session, content):
    for name, api in (("estimate", manual), ("exact", exact)):
        named = session | {"session_id": name}
        ingest(api, named, [user(content)] * 8)
        cost = api.GetContext(session=named, max_tokens=5000).token_count
        while compact(api, named, **FOLD_ALL, leaf_chunk=1, max_passes=1).summaries_created:
            before, cost = cost, api.GetContext(session=named, max_tokens=5000).token_count
            assert cost <= before
        summaries = [entry for entry in assert_lossless(api, named) if entry.depth]
        assert summaries and all(summary.content.strip() for summary in summaries)


@pytest.mark.parametrize(
    "policy",
    [
        {"threshold": -1},
        {"fresh_tail": -1},
        {"leaf_chunk": 0},
        {"leaf_chunk": 1001},
        {"condensed_chunk": 1},
        {"max_passes": 0},
        {"summarizer": "openai"},
    ],
    ids=str,
)
def test_a_bad_policy_is_refused(api, session, policy):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", f"policy.{next(iter(policy))}"):
        compact(api, session, **policy)


def test_expand_goes_one_level_down_or_all_the_way(api, session):
    ingest(api, session, chat(4))
    compact(api, session, **FOLD_ALL, leaf_chunk=2, condensed_chunk=2)
    assert ids(api.expand(session, 7)) == [5, 6]
    assert api.expand(session, 7, recursive=True) == api.messages(session)
    assert ids(api.expand(session, 3, recursive=True)) == [3]
    ingest(api, session | {"session_id": "s2"}, chat(1))
    unknown = [(session, i) for i in (0, -1, 8, 2**31 + 7, 2**32 + 1)]
    for named, entry_id in [*unknown, *((session | {field: "s2"}, 7) for field in session)]:
        with refused("NOT_FOUND", "ENTRY_NOT_FOUND"):
            api.expand(named, entry_id)


def test_compacting_after_every_message_never_stalls(manual, session):
    for message in chat(2000):
        ingest(manual, session, [message])
        if compact(manual, session).summaries_created:
            assert manual.GetStats(session=session).active_entries <= 24
    active = assert_lossless(manual, session)
    assert len(active) <= 24 and active[0].depth >= 3


def test_the_background_compacts_only_above_its_floor(api, manual, session):
    short, off = session | {"session_id": "short"}, session | {"session_id": "off"}
    heavy = [message | {"token_count": 200} for message in chat(40)]
    ingest(manual, off, heavy * 2)
    for named in (short, session):
        ingest(api, named, heavy)
    push(api, session, user("The token that passes 8,000."))
    eventually(lambda: api.GetStats(session=session).active_entries <= 24)
    assert_lossless(api, session)
    assert not any(api.GetStats(session=named).summary_count for named in (short, off))


def test_the_background_compacts_a_session_whose_writes_never_pause(api, session):
    ingest(api, session, [message | {"token_count": 300} for message in chat(40)])

    def push_and_look():
        push(api, session, user("One more."))
        return api.GetStats(session=session).summary_count

    eventually(push_and_look)


def test_the_background_goes_on_after_its_allowance_with_the_servers_policy(start_server, session):
    policy = {"THRESHOLD": "3", "FRESH_TAIL": "1", "LEAF_CHUNK": "5", "MAX_PASSES": "1"}
    env = {f"RECALLD_COMPACT_{name}": value for name, value in policy.items()}
    api = start_server("--auto-compact-tokens", 10, env=env).api
    ingest(api, session, chat(21))
    eventually(lambda: depths(api, session) == [2, 0])
