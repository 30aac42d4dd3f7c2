"""Stores: their names, the one default, and what goes when one is deleted."""

import re

import pytest

from tests.memories.helpers import (
    PAST,
    at_once,
    count,
    in_new_store,
    notes,
    pages,
    reasons,
    recalled,
    remember,
    remember_all,
)
from tests.support.api import detail, refused


def defaults(api, org):
    return [store.id for store in api.ListStores(org_id=org, limit=50).stores if store.is_default]


def test_reads_of_a_new_org_are_empty_and_make_nothing(api, org, scope):
    assert (count(api, scope), recalled(api, scope, "a")) == (0, [])
    assert not api.ListMemories(scope=scope).memories
    assert not api.ListPaths(scope=scope).paths
    assert not api.Forget(scope=scope, id="m").forgotten
    assert not api.RenewMemories(scope=scope, ids=["m"]).renewed
    assert not api.ListStores(org_id=org).stores


def test_racing_first_uses_make_one_default_store(replicas, org, scope):
    def first_use(n):
        if n < 8:
            return replicas[n % 2].GetOrCreateDefaultStore(org_id=org).store.id
        return remember(replicas[n % 2], scope, f"note {n}").store_id

    (store_id,) = set(at_once(first_use, 16))
    assert re.fullmatch("mst_[0-9a-f]{32}", store_id)
    assert defaults(replicas[0], org) == [store_id]
    assert replicas[0].GetStore(org_id=org).store.id == store_id


def test_a_store_is_found_by_id_and_by_name_in_any_case(api, org):
    store = api.CreateStore(org_id=org, name="Straße", description="a\0b", max_memories=7).store
    assert (store.org_id, store.description, store.max_memories) == (org, "a\0b", 7)
    assert not store.is_default
    assert api.GetStore(org_id=org, store_id=store.id).store == store
    assert api.GetStore(org_id=org, name="STRASSE").store == store
    with refused("NOT_FOUND", "STORE_NOT_FOUND", "road") as caught:
        api.GetStore(org_id=org, name="road")
    assert detail(caught.value).metadata["field"] == "name"


def test_names_are_unique_in_an_org_ignoring_case(replicas, org):
    api = replicas[0]
    outcomes = at_once(lambda n: replicas[n % 2].CreateStore(org_id=org, name="éÉ"[n % 2]), 8)
    assert reasons(outcomes) == ["STORE_NAME_TAKEN"] * 7
    with refused("ALREADY_EXISTS", "STORE_NAME_TAKEN", "name"):
        api.UpdateStore(org_id=org, name="É")
    assert api.UpdateStore(org_id=org, name="DEFAULT").store.name == "DEFAULT"
    assert api.CreateStore(org_id=f"{org}-2", name="é").store.name == "é"


@pytest.mark.parametrize("fields", [{"name": ""}, {"name": " \n"}, {"max_memories": -1}], ids=str)
def test_bad_fields_are_refused_on_create_and_update(api, org, fields):
    for call in (api.CreateStore, api.UpdateStore):
        with refused("INVALID_ARGUMENT", "INVALID_FIELD", *fields):
            call(org_id=org, **{"name": "fine", **fields})
    assert not api.ListStores(org_id=org).stores


def test_an_update_changes_only_what_is_set(api, org):
    before = api.CreateStore(org_id=org, name="a", description="words", max_memories=5).store
    after = api.UpdateStore(org_id=org, store_id=before.id, description="").store
    assert (after.name, after.description, after.max_memories) == ("a", "", 5)
    assert after.created_at == before.created_at
    assert after.updated_at.ToNanoseconds() > before.updated_at.ToNanoseconds()


def test_promotion_moves_the_default_on_every_replica(replicas, org, scope):
    api, other = replicas
    first = remember(api, scope, id="old").store_id
    assert recalled(api, scope, "note") == ["old"]
    second = in_new_store(other, scope)["store_id"]
    other.UpdateStore(org_id=org, store_id=second, is_default=True)
    assert recalled(api, scope, "note") == []
    assert remember(api, scope, id="new").store_id == second
    assert recalled(api, {**scope, "store_id": first}, "note") == ["old"]
    assert defaults(api, org) == [second]


def test_racing_promotions_leave_one_default(replicas, org):
    ids = [replicas[0].CreateStore(org_id=org, name=f"s{n}").store.id for n in range(8)]
    promote = [api.UpdateStore for api in replicas]
    assert not reasons(
        at_once(lambda n: promote[n % 2](org_id=org, store_id=ids[n], is_default=True), 8)
    )
    assert len(defaults(replicas[0], org)) == 1


def test_the_default_store_is_neither_deleted_nor_demoted(api, org):
    store_id = api.GetOrCreateDefaultStore(org_id=org).store.id
    with refused("FAILED_PRECONDITION", "DEFAULT_STORE_REQUIRED"):
        api.DeleteStore(org_id=org, store_id=store_id)
    with refused("FAILED_PRECONDITION", "DEFAULT_STORE_REQUIRED"):
        api.UpdateStore(org_id=org, is_default=False)
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "store_id"):
        api.DeleteStore(org_id=org)


def test_deleting_a_store_takes_its_memories_and_no_others(any_path, org, scope):
    api, second = any_path, in_new_store(any_path, scope)
    remember(api, scope, id="kept")
    remember_all(api, second, notes(2))
    remember(api, {**second, "user_id": "u2"})
    remember(api, second, id="expired", expires_at=PAST)
    api.Forget(scope=second, id="m0")
    assert sorted(recalled(api, scope, "note", all_stores=True)) == ["kept", "m1"]

    assert api.DeleteStore(org_id=org, store_id=second["store_id"]).memories_deleted == 3
    assert recalled(api, scope, "note", all_stores=True) == ["kept"]
    for call in (recalled, remember, count):
        with refused("NOT_FOUND", "STORE_NOT_FOUND", second["store_id"]):
            call(api, second)


def test_writes_that_race_a_deletion_succeed_or_find_no_store(replicas, org, scope):
    second = in_new_store(replicas[0], scope)

    def act(n):
        if n == 10:
            return replicas[0].DeleteStore(org_id=org, store_id=second["store_id"])
        return remember(replicas[n % 2], {**second, "user_id": f"u{n % 5}"}, f"note {n}")

    assert set(reasons(at_once(act, 24))) <= {"STORE_NOT_FOUND"}
    assert recalled(replicas[0], scope, all_stores=True) == []


def test_stores_are_listed_by_name_in_pages(api, org):
    for name in ("b", "C", "a", "E"):
        api.CreateStore(org_id=org, name=name)
    found = [[s.name for s in page.stores] for page in pages(api.ListStores, org_id=org, limit=2)]
    assert found == [["a", "b"], ["C", "default"], ["E"]]
