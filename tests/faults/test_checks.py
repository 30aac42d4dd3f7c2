"""The audit notices each kind of damage, when that is planted in an org that passed it."""

from contextlib import closing

import pytest

from tests.faults.checks import audit
from tests.faults.rig import Client
from tests.faults.writers import SECRET, Ledger, write_some
from tests.support.databases import sql, temporary_database
from tests.support.servers import Server


@pytest.fixture(scope="module")
def own_server(database_url):
    with (
        temporary_database(database_url) as url,
        closing(Server("--cache-mb", 0, "--no-auto-compact", database_url=url)) as server,
    ):
        yield server.start()


def first_turn(ledger):
    return ledger.session("ann", "s0"), ledger.sessions["ann", "s0"][0].contents


def purge_a_memory(api, ledger):
    api.Forget(scope=ledger.scope("ann"), id=next(iter(ledger.memories["ann"])), purge=True)


def remember_again(api, ledger):
    memory_id, memory = next(iter(ledger.memories["ann"].items()))
    api.Remember(scope=ledger.scope("ann"), memory={"id": memory_id, "content": memory.content})


def clear_a_session(api, ledger):
    api.Clear(session=ledger.session("ann", "s0"))


def ingest_again(api, ledger):
    session, contents = first_turn(ledger)
    api.Ingest(session=session, messages=[{"role": "user", "content": text} for text in contents])


def cut_a_turn_short(api, ledger):
    session, contents = first_turn(ledger)
    while api.PopMessage(session=session).message.content != contents[-1]:
        pass


def store_half_an_abandoned_batch(api, ledger):
    ledger.abandoned.append(["first ledger", "second ledger"])
    api.Remember(scope=ledger.scope("ann"), memory={"content": "first ledger"})


def store_what_nobody_sent(api, ledger):
    api.Remember(scope=ledger.scope("ann"), memory={"content": "stray ledger"})


def put_back_older_state(api, ledger):
    update = {"user": {"set_json": dict.fromkeys(ledger.state["ann"], "-1")}}
    api.UpdateState(session=ledger.session("ann", ""), state_update=update)


def store_a_redacted_text_again(api, ledger):
    api.Ingest(session=ledger.redacted[0][0], messages=[{"role": "user", "content": "old ledger"}])


def keep_a_secret_in_a_title(api, ledger):
    api.UpdateSession(session=ledger.confided[0][0], title=SECRET)


@pytest.mark.parametrize(
    ("damage", "finding"),
    [
        (purge_a_memory, "lost"),
        (clear_a_session, "lost"),
        (remember_again, "changed"),
        (ingest_again, "doubled"),
        (cut_a_turn_short, "partial"),
        (store_half_an_abandoned_batch, "partial"),
        (store_what_nobody_sent, "unexpected"),
        (put_back_older_state, "state"),
        (store_a_redacted_text_again, "redaction"),
        (keep_a_secret_in_a_title, "redacted text"),
        ("UPDATE scopes SET size = size + 1", "a scope's size"),
        ("UPDATE sessions SET active_tokens = active_tokens + 1", "a session's counters"),
        ("UPDATE sessions SET compacted_id = compacted_id + 1", "the context of"),
        ("UPDATE memories SET terms = '{}'", "not found"),
        ("UPDATE entries SET embedder_epoch = 0", "a row lacks a unit vector"),
    ],
)
def test_planted_damage_is_found(own_server, org, damage, finding):
    ledger, client, url = Ledger(org), Client(own_server.api), own_server.database_url
    write_some(ledger, client, seed=1, steps=4)
    assert audit(ledger, [client], url) == []

    if callable(damage):
        damage(own_server.api, ledger)
    else:
        sql(url, f"{damage} WHERE org_id = %s", [org])

    problems = audit(ledger, [client], url)
    assert any(problem.startswith(finding) for problem in problems), problems
