"""The ADK session service, judged by two of ADK's own."""

import asyncio
import random
import time
from datetime import date

import pytest
from google.adk.errors import StaleSessionError
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.errors.session_not_found_error import SessionNotFoundError
from google.adk.events import Event, EventActions
from google.adk.sessions import InMemorySessionService, Session
from google.adk.sessions.base_session_service import GetSessionConfig
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.genai import types

import recalld
from recalld.adk import RecalldSessionService

KEYS = ["a", "b", "app:a", "user:a", "user:b", "temp:a", "temp:revision", "user:app:a", "我"]
VALUES = [None, 0, 2**62 + 1, 0.1, True, "", "我们 😀", [1, None], {"x": None}, {"y": {"z": 1}}]
PARTS = [
    types.Part(text="Hi"),
    types.Part(text=""),
    types.Part(text="a\0b"),
    types.Part(text="Hm", thought=True, thought_signature=b"\xff\xfe"),
    types.Part.from_bytes(data=b"\x89PNG\xff", mime_type="image/png"),
    types.Part(function_call=types.FunctionCall(id="c1", name="f", args={"n": None})),
    types.Part(function_response=types.FunctionResponse(id="c1", name="f", response={"n": 1})),
]
NAMES = {"app_name": "desk", "user_id": "u1", "session_id": "s1"}


def random_state(rng):
    return {rng.choice(KEYS): rng.choice(VALUES) for _ in range(rng.randrange(4))}


def random_event(rng, timestamp):
    parts = rng.sample(PARTS, rng.randrange(3)) or None
    content = types.Content(role=rng.choice(["user", "model", None]), parts=parts)
    return Event(
        author=rng.choice(["user", "guide", ""]),
        invocation_id=rng.choice(["", "i1", "i2"]),
        content=rng.choice([content, content, None]),
        actions=EventActions(state_delta=random_state(rng), escalate=rng.choice([None, True])),
        partial=rng.choice([None, None, None, False, True]),
        branch=rng.choice([None, "root.guide"]),
        long_running_tool_ids=rng.choice([None, {"c1"}]),
        timestamp=timestamp,
    )


class Side:
    """A service, and the session objects that a program holds from it."""

    def __init__(self, service, epoch):
        self.service, self.epoch, self.held = service, epoch, {}

    def view(self, result):
        if isinstance(result, Session):
            # A session without events has the time at which each service made it.
            updated = max(result.last_update_time, self.epoch)
            return result.model_dump() | {"last_update_time": updated}
        if hasattr(result, "sessions"):
            return list(map(self.view, result.sessions))
        return result

    async def do(self, method, names, slot, **arguments):
        key = (*(str(name).strip() for name in names.values()), slot)
        try:
            if method.startswith("append"):
                if not (session := self.held.get(key)):
                    return None
                events = [event.model_copy(deep=True) for event in arguments["events"]]
                given = events if method == "append_events" else events[0]
                return await getattr(self.service, method)(session, given), self.view(session)
            result = await getattr(self.service, method)(**names, **arguments)
        except (AlreadyExistsError, SessionNotFoundError, StaleSessionError) as error:
            return type(error)
        if isinstance(result, Session):
            self.held[key] = result
        return self.view(result)


@pytest.mark.parametrize("seed", range(2))
async def test_random_operations_match_adks_own(client, async_client, seed):
    rng, epoch = random.Random(seed), time.time() + 86400
    # Only SQLite's notices a stale session, so only there are two objects held for one session.
    reference, slots = (
        (SqliteSessionService(":memory:"), 2) if seed % 2 else (InMemorySessionService(), 1)
    )
    sides = (
        Side(RecalldSessionService(client if seed == 0 else async_client), epoch),
        Side(reference, epoch),
    )
    outcomes = set()
    try:
        for step in range(200):
            app, user = rng.choice([("desk", "u1")] * 4 + [("desk", "u2"), ("shop", "u1")])
            owner = {"app_name": app, "user_id": user}
            names = owner | {"session_id": rng.choice(["s1", "s1", " s1 ", "s2"])}
            config = GetSessionConfig(
                num_recent_events=rng.choice([None, None, 0, 1, 3, 2**40]),
                after_timestamp=rng.choice([None, None, 0, epoch + rng.randrange(step + 1) + 0.25]),
            )
            events = [random_event(rng, epoch + step + part) for part in (0.25, 0.5)]
            operations = [
                ("create_session", names, {"state": random_state(rng)}),
                ("get_session", names, {"config": rng.choice([None, config])}),
                ("append_event", names, {"events": events}),
                ("append_events", names, {"events": events}),
                ("list_sessions", owner | {"user_id": rng.choice([user, None])}, {}),
                ("get_user_state", owner, {}),
                ("delete_session", names, {}),
            ]
            [(method, where, arguments)] = rng.choices(operations, [4, 7, 9, 3, 1, 1, 0.5])
            slot = rng.randrange(slots)
            ours, theirs = [await side.do(method, where, slot, **arguments) for side in sides]
            assert ours == theirs, (step, method)
            outcomes.add(ours if isinstance(ours, type) else None)
    finally:
        if slots == 2:
            await reference.close()
    assert AlreadyExistsError in outcomes and (slots == 1 or StaleSessionError in outcomes)


async def test_of_writers_who_read_the_same_session_one_succeeds(async_client):
    service = RecalldSessionService(async_client)
    await service.create_session(**NAMES)
    copies = [await service.get_session(**NAMES) for _ in range(6)]
    writes = (
        service.append_event(own, Event(author="a", state={"n": n})) for n, own in enumerate(copies)
    )
    results = await asyncio.gather(*writes, return_exceptions=True)
    assert sum(isinstance(result, StaleSessionError) for result in results) == 5
    session = await service.get_session(**NAMES)
    assert [event.actions.state_delta for event in session.events] == [session.state]


async def test_of_callers_who_create_the_same_session_one_succeeds(async_client):
    service = RecalldSessionService(async_client)
    for remove in (
        lambda: service.delete_session(**NAMES),
        lambda: async_client.erase(user_id="u1"),
        lambda: service.delete_session(**NAMES),
    ):
        calls = (service.create_session(**NAMES, state={f"k{n}": n}) for n in range(4))
        results = await asyncio.gather(*calls, return_exceptions=True)
        assert sum(isinstance(result, AlreadyExistsError) for result in results) == 3
        assert len((await service.get_session(**NAMES)).state) == 1
        await remove()


async def test_state_becomes_json_and_a_refused_event_changes_nothing(client):
    service = RecalldSessionService(client)
    session = await service.create_session(**NAMES, state={"user:born": date(2000, 1, 2)})
    assert client.get_state(user_id="u1", app_name="desk").user == {"born": "2000-01-02"}
    events = [Event(author="a"), Event(author="a", state={"big": "x" * 2**20})]
    with pytest.raises(recalld.InvalidArgumentError):
        await service.append_events(session, events)
    assert session == await service.get_session(**NAMES)
    for _ in range(2):
        await service.append_event(session, events[0])
    assert (await service.get_session(**NAMES)).events == events[:1]


async def test_another_clients_session_goes_on(client):
    client.ingest(
        messages=[recalld.Message("user", "Hi"), recalld.Message("assistant", "Hello")], **NAMES
    )
    service = RecalldSessionService(client)
    session = await service.get_session(**NAMES)
    assert [(e.content.role, e.content.parts[0].text) for e in session.events] == [
        ("user", "Hi"),
        ("model", "Hello"),
    ]
    await service.append_event(session, Event(author="user", message="More"))
    assert len((await service.get_session(**NAMES)).events) == 3
