"""No id, field or metadata key reaches another org's or user's memories."""

import pytest

from tests.memories.helpers import (
    MODES,
    PNG,
    count,
    get,
    image,
    in_new_store,
    listed,
    recalled,
    remember,
)
from tests.support.api import refused


@pytest.fixture(params=["org", "user", "user in another case", "padded user", "org-wide", "store"])
def neighbour(request, api, org, scope):
    if request.param == "store":
        return in_new_store(api, scope)
    if request.param == "org":
        return {**scope, "org_id": org.upper()}
    users = {"user": "u2", "user in another case": "U1", "padded user": "u1 ", "org-wide": ""}
    return {**scope, "user_id": users[request.param]}


def test_one_id_in_two_scopes_is_two_memories(api, scope, neighbour):
    theirs = remember(api, neighbour, "theirs", id="m1", ttl={"seconds": 600})
    assert not api.Forget(scope=scope, id="m1", purge=True).forgotten
    assert not api.RenewMemories(scope=scope, ids=["m1"]).renewed
    for read in (api.GetMemory, api.GetHistory, api.GetImage):
        with refused("NOT_FOUND", "MEMORY_NOT_FOUND"):
            read(scope=scope, id="m1")
    assert api.Remember(scope=scope, memory={"content": "theirs", "ttl": {"seconds": 600}}).created
    assert [remember(api, scope, "mine", id="m1").revision for _ in "12"] == [1, 2]
    assert api.Forget(scope=scope, id="m1", purge=True).forgotten
    assert get(api, neighbour, "m1") == theirs


def test_every_read_gives_only_the_callers_rows(replicas, scope, neighbour):
    api = replicas[0]
    for own, mark in ((neighbour, "theirs"), (scope, "mine")):
        fields = {"tags": [mark], "path": [mark], "parts": [image(PNG + mark.encode())]}
        for name in ("shared", "shared", mark):
            remember(api, own, "the same text", id=name, **fields)
    assert (listed(api, scope), count(api, scope)) == (["shared", "mine"], 2)
    assert [path.labels for path in api.ListPaths(scope=scope).paths] == [["mine"]]
    assert [m.tags for m in api.GetHistory(scope=scope, id="shared").revisions] == [["mine"]]
    assert api.GetImage(scope=scope, id="shared").image.data == PNG + b"mine"
    for path in replicas:
        for mode in MODES:
            assert len(path.recall(neighbour, "same text", mode=mode)) == 2
            hits = path.recall(scope, "same text", mode=mode)
            assert [hit.memory.tags for hit in hits] == [["mine"], ["mine"]]
            assert not path.recall(scope, "same text", mode=mode, filter={"tags": ["theirs"]})


def test_another_orgs_store_id_reaches_nothing(any_path, org, scope):
    api, theirs = any_path, in_new_store(any_path, {**scope, "org_id": f"{org}-2"})
    remember(api, theirs, id="m")
    assert recalled(api, theirs, "note") == ["m"]
    borrowed = {**theirs, "org_id": org}
    for call in (remember, recalled, listed, count, lambda api, s: api.Forget(scope=s, id="m")):
        with refused("NOT_FOUND", "STORE_NOT_FOUND"):
            call(api, borrowed)
    for rpc in (api.GetStore, api.UpdateStore, api.DeleteStore):
        with refused("NOT_FOUND", "STORE_NOT_FOUND"):
            rpc(org_id=org, store_id=theirs["store_id"])
    assert recalled(api, scope, "note", all_stores=True, include_org_wide=True) == []


def test_metadata_never_changes_the_owner(any_path, org, scope):
    remember(any_path, scope, id="m")
    claims = {"user_id": "other", "org_id": f"{org}-2", "id": "x", "active": False}
    memory = remember(any_path, scope, id="m", metadata=claims)
    assert (memory.user_id, dict(memory.metadata)) == ("u1", claims)
    assert recalled(any_path, scope, "note") == ["m"]
    assert recalled(any_path, {**scope, "user_id": "other"}, "note") == []


def test_erasing_one_user_leaves_the_others_whole(replicas, org, scope):
    api, others = replicas[0], [{**scope, "user_id": "u2"}, {**scope, "user_id": ""}]
    for own in (scope, *others):
        remember(api, own, id="m")
        assert recalled(api, own, "note") == ["m"]
    with refused("INVALID_ARGUMENT"):
        api.Erase(org_id=org)
    replicas[1].Erase(org_id=org, user_id="u1")
    assert [recalled(api, own, "note") for own in (scope, *others)] == [[], ["m"], ["m"]]


def test_an_empty_org_is_the_default_one(api, org):
    remember(api, {"user_id": org}, id="m")
    assert listed(api, {"org_id": "default", "user_id": org}) == ["m"]
