"""ListUsers."""

from tests.operations.support import make_key
from tests.support.api import Api, refused

MESSAGES = [{"role": "user", "content": "Hello"}] * 3


def user_ids(api, **fields):
    found, cursor = [], ""
    while True:
        page = api.ListUsers(cursor=cursor, **fields)
        found += [user.user_id for user in page.users]
        if not (cursor := page.next_cursor):
            return found


def test_counts_apps_and_last_activity(api, org, scope, session):
    def described():
        (user,) = api.ListUsers(org_id=org).users
        return user

    store = api.CreateStore(org_id=org, name="other").store
    api.Remember(scope={"org_id": org}, memory={"content": "Of no user"})
    api.Ingest(session=session | {"user_id": ""}, messages=MESSAGES)
    api.Remember(scope=scope, memory={"id": "m", "content": "Forgotten"})
    api.Forget(scope=scope, id="m")
    api.Remember(scope=scope, memory={"content": "Expired", "ttl": {"nanos": 1000}})
    for where in (scope, scope | {"store_id": store.id}):
        memory = api.Remember(scope=where, memory={"content": "Likes tea"}).memory
    assert (described().last_active_at, described().app_names) == (memory.updated_at, [])

    for own in ({}, {"session_id": "s2"}, {"app_name": "chat"}):
        api.Ingest(session=session | own, messages=MESSAGES)
    api.UpdateSession(session=session | {"app_name": "expired"}, ttl={"nanos": 1})
    state = {"user": {"set_json": {"a": "1"}}}
    api.UpdateState(session=session | {"app_name": "prefs"}, state_update=state)
    info = api.UpdateSession(session=session | {"session_id": "empty"}).info
    user = described()
    assert (user.user_id, user.app_names) == ("u1", ["chat", "desk", "prefs"])
    assert (user.memory_count, user.session_count, user.message_count) == (2, 4, 9)
    assert user.last_active_at == info.updated_at
    api.Erase(**scope)
    assert not user_ids(api, org_id=org)


def test_pages_and_prefixes(api, org, session):
    names = ["A", "a", "a%", "a_b", "ab", "a\U0010ffff", "a\U0010ffffz", "b", "é"]
    for name in reversed(names):
        for app in ("one", "two"):
            api.UpdateSession(session=session | {"user_id": name, "app_name": app})
    api.UpdateSession(session=session | {"user_id": "aa"}, ttl={"nanos": 1})
    for limit in (1, 2, 9, 1000):
        assert user_ids(api, org_id=org, limit=limit) == names
    for prefix in ("a", "a%", "a_", "a\U0010ffff", "é", "c"):
        expected = [name for name in names if name.startswith(prefix)]
        assert user_ids(api, org_id=org, prefix=prefix, limit=2) == expected
    assert user_ids(api, org_id=org, user_id="a") == ["a"]
    assert not user_ids(api, org_id=org, user_id="a", prefix="b")
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "prefix"):
        api.ListUsers(org_id=org, prefix="\0")


def test_a_bound_key_sees_its_own_user(api, start_server, database_url, org, session):
    for name in ("u", "u1", "u10"):
        api.UpdateSession(session=session | {"user_id": name})
    address = start_server("--auth", "keys").address
    with Api(address, key=make_key(database_url, org, "admin", "u1").secret) as bound:
        assert user_ids(bound) == user_ids(bound, prefix="u") == ["u1"]
        assert not user_ids(bound, prefix="u10")
