"""A cursor gives back its position, or is refused as invalid. Nothing else may happen."""

import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalld.v1 import errors_pb2 as reasons
from recalld.v1.memory_store_pb2 import GetHistoryRequest, ListMemoriesRequest
from recalld_server.errors import CallError
from recalld_server.requests.cursors import make_cursor, read_cursor
from tests.fuzz.generator import sealed

SCOPE = {"org_id": "acme", "user_id": "u1"}
LABELS = st.text(st.characters(codec="utf-8", exclude_characters="\0"))
POSITIONS = st.integers(0, 2**63 - 1) | LABELS | st.lists(LABELS)
ANY_JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.sampled_from([2**63, 10**30, "\0", "\ud83d"])
    | st.floats()
    | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)
CONTENTS = (
    ANY_JSON.map(lambda value: json.dumps(value).encode())
    | st.binary()
    | st.sampled_from([b"[" * 100_000, b"9" * 5000, '"a"'.encode("utf-16")])
)
PAYLOADS = CONTENTS.map(lambda content: base64.urlsafe_b64encode(content).decode()) | st.text()


def listing(**fields):
    return ListMemoriesRequest(**{"scope": SCOPE, **fields})


def assert_refused(request, start):
    with pytest.raises(CallError) as caught:
        read_cursor(request, start)
    assert caught.value.reason == reasons.ERROR_REASON_INVALID_CURSOR


@given(POSITIONS, st.integers(0, 1000))
def test_a_position_comes_back_with_any_limit(position, limit):
    request = listing(cursor=make_cursor(listing(limit=5), position), limit=limit)
    assert read_cursor(request, type(position)()) == position


@given(POSITIONS, st.data())
def test_a_damaged_cursor_is_refused(position, data):
    cursor = make_cursor(listing(), position)
    start = data.draw(st.integers(0, len(cursor)))
    end = data.draw(st.integers(start, len(cursor)))
    splices = st.text(max_size=3).map(lambda text: cursor[:start] + text + cursor[end:])
    damaged = data.draw(splices.filter(lambda text: text not in ("", cursor)))
    assert_refused(listing(cursor=damaged), type(position)())


@given(POSITIONS)
def test_another_request_refuses_the_cursor(position):
    cursor = make_cursor(listing(), position)
    for other in (
        listing(cursor=cursor, scope={**SCOPE, "org_id": "other"}),
        listing(cursor=cursor, scope={**SCOPE, "user_id": "u2"}),
        listing(cursor=cursor, filter={"tags": ["a"]}),
        GetHistoryRequest(cursor=cursor, scope=SCOPE),
    ):
        assert_refused(other, type(position)())


@pytest.mark.parametrize("start", [0, "", []])
@given(PAYLOADS)
def test_a_forged_cursor_gives_only_what_postgres_takes(start, payload):
    try:
        position = read_cursor(listing(cursor=sealed(listing(), payload)), start)
    except CallError as error:
        assert error.reason == reasons.ERROR_REASON_INVALID_CURSOR
        assert len(str(error)) < 200
        return
    assert type(position) is type(start)
    if isinstance(position, int):
        assert 0 <= position < 2**63
    else:
        assert b"\0" not in "".join(position).encode()
