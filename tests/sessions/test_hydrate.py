import pytest

from tests.sessions.talk import (
    FOLD_ALL,
    assistant,
    chat,
    compact,
    ids,
    ingest,
    push,
    turns,
    user,
)
from tests.support.api import refused


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, range(1, 11)),
        ({"max_turns": 2}, range(7, 11)),
        ({"max_turns": 0}, []),
        ({"max_turns": 2**31 - 1}, range(1, 11)),
        ({"after_id": 7}, range(8, 11)),
        ({"after_id": 2**63 - 1}, []),
        ({"after_id": 2, "max_turns": 1}, [9, 10]),
        ({"after_id": 2, "through_id": 5}, [3, 4, 5]),
        ({"through_id": 2**63 - 1}, range(1, 11)),
    ],
    ids=str,
)
def test_a_window_holds_the_newest_turns_in_order(api, session, fields, expected):
    for name in ("before", "s1", "after"):
        ingest(api, session | {"session_id": name}, chat(10))
    compact(api, session, **FOLD_ALL, leaf_chunk=4)
    assert ids(api.messages(session, **fields)) == list(expected)


@pytest.mark.parametrize("field", ["max_turns", "after_id", "through_id"])
def test_negative_bounds_are_refused(api, session, field):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", field):
        api.Hydrate(session=session, **{field: -1})


def test_resuming_inside_a_turn_continues_it(api, session):
    pushed = push(api, session, *chat(2))
    ingest(api, session, [assistant("More"), user("Next")])
    grown, new = turns(api, session, after_id=pushed.ids[-1])
    assert (grown.id, grown.continued, ids(grown.messages)) == (pushed.turn_id, True, [3])
    assert (new.continued, ids(new.messages)) == (False, [4])


def test_the_epoch_changes_on_pop_and_clear_alone(api, session):
    def epoch():
        (batch,) = api.Hydrate(session=session, max_turns=0)
        return batch.epoch

    assert epoch() == 0
    first = push(api, session, *chat(2)).epoch
    assert api.Ingest(session=session, messages=chat(4)).epoch == first
    compact(api, session, **FOLD_ALL, leaf_chunk=2)
    assert epoch() == first
    assert (popped := api.PopMessage(session=session).epoch) == epoch()
    assert (cleared := api.Clear(session=session).epoch) == epoch()
    api.Erase(org_id=session["org_id"], user_id="u1")
    push(api, session, *chat(2))
    assert len({0, first, popped, cleared, epoch()}) == 5
