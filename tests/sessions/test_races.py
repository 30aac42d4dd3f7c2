"""Two servers on one database, working on one session at once."""

from concurrent.futures import ThreadPoolExecutor

from tests.sessions.talk import (
    PROVIDERS,
    assert_lossless,
    assistant,
    calls,
    chat,
    compact,
    heading_ids,
    ids,
    ingest,
    push,
    result,
    turns,
    unfold,
    user,
)

POLICY = {"threshold": 4, "fresh_tail": 2, "leaf_chunk": 3, "condensed_chunk": 2, "max_passes": 9}


def race(replicas, session, writers, write):
    """Compacts and reads on each replica until the writers end. Returns the summaries created."""
    with ThreadPoolExecutor(writers + len(replicas)) as pool:
        writing = [pool.submit(write, n, replicas[n % 2]) for n in range(writers)]

        def keep_compacting(api):
            created = 0
            while not all(writer.done() for writer in writing):
                created += compact(api, session, **POLICY).summaries_created
                context = api.GetContext(session=session, max_tokens=400)
                shown = heading_ids(context.text)
                assert context.token_count <= 400 and len(set(shown)) == len(shown)
            return created

        compacting = [pool.submit(keep_compacting, api) for api in replicas]
        return [writer.result() for writer in writing], sum(c.result() for c in compacting)


def test_eight_writers_and_compaction_lose_double_and_interleave_nothing(api, manual, session):
    def write(writer, replica):
        acknowledged, shape = {}, PROVIDERS[writer % 4]
        for number in range(15):
            name = f"w{writer}n{number}"
            given = [user(name), *calls(shape, name), result(shape, name, name), assistant(name)]
            if number % 2:
                acknowledged[name] = push(replica, session, *given).ids
            else:
                acknowledged[name] = ingest(replica, session, given)
        return acknowledged

    written, created = race([api, manual], session, 8, write)

    stored = turns(api, session)
    # A turn that goes on in the next batch comes in two pieces.
    by_name = {}
    for turn in stored:
        if not turn.continued:
            name = turn.messages[0].content
            assert name not in by_name
        assert all(name in message.content for message in turn.messages)
        by_name.setdefault(name, []).extend(ids(turn.messages))
    assert by_name == {name: list(given) for own in written for name, given in own.items()}
    for own in written:
        assert [name for name in by_name if name in own] == list(own)

    _, summaries = unfold(api, session, assert_lossless(api, session))
    assert len(summaries) == created > 0
    assert not {given[1] for given in by_name.values()} & {
        summary.summary.last_message_id for summary in summaries
    }


def test_pops_and_late_results_racing_with_compaction_leave_no_stray_summary(api, manual, session):
    def write(writer, replica):
        kept, popped = [], []
        for number in range(12):
            name = f"w{writer}n{number}"
            kept += ingest(replica, session, [*calls("chat", name), *chat(5)])
            popped.append(replica.PopMessage(session=session).message.id)
            kept += ingest(replica, session, [result("chat", name, "Done"), *chat(4)])
        return kept, popped

    written, _ = race([api, manual], session, 3, write)

    popped = [i for _, own in written for i in own]
    assert len(set(popped)) == 36
    assert ids(api.messages(session)) == sorted({i for own, _ in written for i in own} - {*popped})
    assert_lossless(manual, session)
