"""What a context recalls: only what is relevant or pinned, dated, attributed and once."""

import re
from datetime import UTC, datetime

import pytest

from tests.sessions.talk import assistant, chat, contents, ingest, user
from tests.support import prompts
from tests.support.model_servers import dialects
from tests.support.model_servers.dialects import stored

NOW = datetime(2026, 3, 9, 12, tzinfo=UTC)
LIFE = [
    "My daughter starts violin lessons on Monday.",
    "The boiler has been making a knocking noise all week.",
    "I am training for a half marathon in April.",
    "What is the best way to store fresh basil?",
    "We moved the staging database to a bigger machine.",
    "I have a good feeling about the job interview.",
    "Our beagle Pico ate a sock again.",
    "It is time to renew my passport.",
]


def assemble(api, session, query, max_tokens=2000, **fields):
    reply = api.AssembleContext(
        session=session, query=query, max_tokens=max_tokens, now=NOW, **fields
    )
    assert reply.token_count <= max_tokens
    return reply


def remember(api, scope, content, supersedes="", **fields):
    return api.Remember(
        scope=scope, memory={"content": content, **fields}, supersedes=supersedes
    ).memory


def said_before(api, session, messages):
    earlier = session | {"session_id": "earlier"}
    ingest(api, earlier, messages)
    api.Flush(session=earlier)


def remembered(reply):
    return [part.memory.content for part in reply.memories]


@pytest.mark.parametrize(
    "query",
    [
        "What is the derivative of sin(x)?",
        "What is a good time to see the northern lights?",
        "Hello, how are you today?",
        "月亮离地球有多远？",
    ],
)
def test_an_off_topic_query_recalls_nothing_unless_the_cut_is_overridden(
    either, session, scope, query
):
    said_before(either, session, map_user(["Hello! How are you?", "我下周要去上海出差。", *LIFE]))
    for fact in ("Has a good accountant", "Works as a nurse", "对花生过敏"):
        remember(either, scope, fact)
    reply = assemble(either, session, query)
    assert not (reply.memories or reply.related)
    assert reply.text.replace("\n# Said in passing", "").count("\n# ") == 1
    filled = assemble(either, session, query, min_relevance=-1)
    assert (len(filled.memories), len(filled.related)) == (3, 10)


def map_user(texts):
    return [user(text) for text in texts]


def test_only_what_bears_on_the_query_is_recalled(either, session, scope):
    said_before(either, session, map_user([*LIFE, "我下周要去上海出差。", "我对花生过敏。"]))
    remember(either, scope, "The boiler is a Vaillant from 2009")
    remember(either, scope, "Prefers aisle seats")
    reply = assemble(either, session, "Who can repair my boiler?")
    assert remembered(reply) == ["The boiler is a Vaillant from 2009"]
    assert contents(reply.related) == [LIFE[1]]
    assert contents(assemble(either, session, "我什么时候去上海？").related) == [
        "我下周要去上海出差。"
    ]


def test_meaning_alone_is_a_bearing(model, session, scope):
    said_before(model, session, map_user(LIFE))
    remember(model, scope, "Prefers aisle seats")
    remember(model, scope, "Is allergic to peanuts")
    assert remembered(assemble(model, session, "Where do I like to sit?")) == [
        "Prefers aisle seats"
    ]
    assert contents(assemble(model, session, "Which instrument is my child learning?").related) == [
        LIFE[0]
    ]


def test_a_query_that_names_only_a_time_or_the_user_recalls_by_that(either, session, scope):
    days = [user(text, timestamp=datetime(2026, 3, 1 + n, 9)) for n, text in enumerate(LIFE)]
    said_before(either, session, days)
    remember(either, scope, "Works night shifts")
    assert contents(assemble(either, session, "What did we discuss yesterday?").related) == [
        LIFE[7]
    ]
    assert remembered(assemble(either, session, "What do you know about me?")) == [
        "Works night shifts"
    ]


def test_a_pinned_memory_is_there_whatever_the_query(any_path, session, scope):
    allergy = "Has a severe peanut allergy"
    remember(any_path, scope, allergy, pinned=True, tags=["food"])
    any_path.BatchRemember(
        scope=scope, memories=[{"content": f"Satay fact {n}"} for n in range(50)]
    )
    ingest(any_path, session, [*chat(40), user("Order some satay")])
    reply = assemble(any_path, session, "", 200)
    assert remembered(reply)[0] == allergy and not reply.pinned_omitted
    assert reply.text.count(allergy) == 1 and "Satay fact" in reply.text
    assert assemble(any_path, session, "peanut").text.count(allergy) == 1
    assert allergy in assemble(any_path, session, "", filter={"tags": ["food"]}).text
    for fields in ({"shares": {"memories": 0}}, {"filter": {"tags": ["travel"]}}):
        reply = assemble(any_path, session, "", **fields)
        assert not (reply.memories or reply.pinned_omitted) and reply.history


def test_pinned_memories_that_do_not_fit_are_counted_and_the_least_important_go(
    api, session, scope
):
    pins = [{"content": f"Rule {n} must hold", "pinned": True, "importance": 1} for n in range(99)]
    api.BatchRemember(scope=scope, memories=[{**pins[0], "importance": 9}, *pins[1:]])
    ingest(api, session, [*chat(4), user("Go on")])
    for reply in (assemble(api, session, "", 200), prompts.assemble(api, session, "chat", 200)[1]):
        assert "Rule 0 must hold" in remembered(reply) and reply.history[-1].content == "Go on"
        assert reply.pinned_omitted == 99 - len(reply.memories) > 80


def test_a_newest_turn_that_is_cut_anyway_leaves_room_for_pinned_memories(api, session, scope):
    remember(api, scope, "Has a severe peanut allergy", pinned=True)
    ingest(api, session, [user("Order all of this: " + "satay, rice, " * 2000)])
    assert "peanut" in assemble(api, session, "", 300).text
    assert "peanut" in prompts.assemble(api, session, "gemini", 300)[1].prompt_json


def test_a_filter_narrows_memories_but_not_messages(api, session, scope):
    remember(api, scope, "Atlas uses Postgres", path=["atlas"])
    remember(api, scope, "Borealis uses Postgres too", path=["borealis"])
    said_before(api, session, [user("Borealis needs a Postgres upgrade.")])
    reply = assemble(api, session, "Postgres", filter={"path_prefix": ["atlas"]})
    assert remembered(reply) == ["Atlas uses Postgres"] and len(reply.related) == 1


def test_memories_are_dated_and_the_newest_on_a_subject_comes_first(either, session, scope):
    remember(either, scope, "Prefers aisle seats", occurred_at=datetime(2026, 3, 8))
    remember(either, scope, "Prefers window seats", occurred_at=datetime(2025, 2, 2), importance=9)
    reply = assemble(either, session, "Book me window seats")
    assert remembered(reply) == ["Prefers aisle seats", "Prefers window seats"]
    assert reply.text == (
        "Today is Monday, 2026-03-09 (UTC).\n\n"
        "# About the user (newest first; the newer one holds)\n"
        "- Prefers aisle seats (2026-03-08)\n- Prefers window seats (2025-02-02)"
    )
    assert remembered(assemble(either, session, "Book me window seats", 40)) == [
        "Prefers aisle seats"
    ]


def test_a_project_memory_is_as_of_the_day_that_it_occurred(api, session, scope):
    fields = {"memory_type": "MEMORY_TYPE_PROJECT", "occurred_at": datetime(2025, 1, 1, 12)}
    remember(api, scope, "The budget is 900 euros", **fields)
    assert "(as of 2025-01-01; possibly stale)" in assemble(api, session, "budget").text


def test_dates_are_shown_in_the_callers_time_zone(api, session, scope):
    evening = datetime(2026, 3, 6, 3, 30, tzinfo=UTC)
    said_before(api, session, [user("The dentist is tomorrow", timestamp=evening)])
    remember(api, scope, "Fears the dentist", occurred_at=evening)
    assert "- 2026-03-06 user: The dentist" in assemble(api, session, "dentist").text
    local = assemble(api, session, "dentist", time_zone="America/Los_Angeles").text
    assert "- 2026-03-05 user: The dentist" in local and "dentist (2026-03-05)" in local
    far = assemble(api, session, "dentist", time_zone="Pacific/Kiritimati").text
    assert far.startswith("Today is Tuesday, 2026-03-10 (Pacific/Kiritimati).")


def test_the_source_of_a_superseded_memory_is_marked_as_outdated(api, session, scope):
    said_before(api, session, map_user(["My flat is in Paris.", "My flat has a balcony."]))
    source = {"app_name": "desk", "session_id": "earlier", "entry_id": 1}
    old = remember(api, scope, "Has a flat in Paris", sources=[source])
    assert "outdated" not in assemble(api, session, "flat").text
    remember(api, scope, "Has a flat in Berlin", supersedes=old.id)
    reply = assemble(api, session, "flat")
    assert [entry.outdated for entry in reply.related] == [True, False]
    assert re.search(r"- My flat is in Paris. \([\d-]+; outdated\)", reply.text)


def test_spellings_of_one_text_appear_once(api, session, scope):
    spellings = ["Likes oat milk", "likes oat milk.", "LIKES  OAT MILK", " Likes oat\nmilk!"]
    for text in spellings:
        remember(api, scope, text)
    said_before(api, session, map_user([*spellings, "Likes oat milk …"]))
    reply = assemble(api, session, "oat milk")
    assert len(reply.memories) == 1 and not reply.related
    assert len(assemble(api, session, "oat milk", shares={"memories": 0}).related) == 1


@pytest.mark.parametrize("shape", ["anthropic", "gemini"])
def test_a_tools_output_is_quoted_as_the_tools_and_reasoning_never(api, session, shape):
    call = dialects.output(shape, "a", "", [("c1", "browse", {})], "Paris is my guess")
    page = dialects.results(shape, [("c1", "browse", "I live in Paris")])
    said_before(api, session, [user("Open the page"), *stored(call + page), assistant("Done")])
    text = assemble(api, session, "Paris").text
    assert " tool: " in text and "I live in Paris" in text
    assert "user: " not in text and "my guess" not in text


def test_a_long_memory_shows_its_start_its_end_and_the_matching_passage(api, session, scope):
    filler = "Staff should read this section with care. " * 160
    parts = [f"Opening words. {filler}", "The vault code is 4471.", f"{filler}Closing words."]
    remember(api, scope, "The office handbook", parts=[{"text": text} for text in parts])
    reply = assemble(api, session, "What is the vault code?", 300)
    for text in (reply.text, reply.memories[0].excerpt):
        order = [
            "The office handbook",
            "Opening words.",
            "The vault code is 4471.",
            "Closing words.",
        ]
        assert sorted(order, key=text.index) == order


def test_a_long_previous_answer_takes_the_room_that_nothing_relevant_fills(api, session):
    answer = f"First point. {'Some middle words follow here. ' * 400}Last point."
    ingest(api, session, [user("Explain"), assistant(answer), user("Shorter, please")])
    previous, _ = assemble(api, session, "", 500).history
    assert previous.content.startswith("First point.") and previous.content.endswith("Last point.")


def test_instructions_come_first_and_count_against_the_budget(api, session):
    ingest(api, session, chat(40))
    instructions = "Answer in Dutch. " * 30
    reply = assemble(api, session, "whales", 400, instructions=instructions)
    assert reply.text.startswith(instructions)
    assert len(reply.history) < len(assemble(api, session, "whales", 400).history)


def test_a_tools_output_beside_the_users_words_keeps_its_own_speaker(api, session):
    call = dialects.output("anthropic", "a", "", [("c1", "browse", {})])
    (mixed,) = dialects.results("anthropic", [("c1", "browse", "I live in Paris. " * 300)])
    mixed["content"].append({"type": "text", "text": "I am in Oslo myself."})
    said_before(api, session, [user("Open the page"), *stored([*call, mixed])])
    quoted = assemble(api, session, "Paris", 300).text
    assert " tool: I live in Paris." in quoted and " user: I am in Oslo myself." in quoted
    own = assemble(api, session | {"session_id": "earlier"}, "", 300).text
    assert "## tool [3]\nI live in Paris." in own and "## user [3]\nI am in Oslo myself." in own


def test_a_search_can_leave_out_what_has_no_bearing(either, scope, session):
    either.BatchRemember(scope=scope, memories=[{"content": text} for text in LIFE])
    ingest(either, session, [user(text) for text in [*LIFE, "Hello"]])
    either.Flush(session=session)

    def found(query, **fields):
        memories = either.recall(scope, query, relevant_only=True, **fields)
        messages = either.search(session, query, relevant_only=True, **fields)
        return [hit.memory.content for hit in memories], [hit.entry.content for hit in messages]

    assert found("Why does the boiler knock?") == ([LIFE[1]], [LIFE[1]])
    assert found("Explain quantum chromodynamics") == ([], [])
    assert found("Explain quantum chromodynamics", mode="RECALL_MODE_SEMANTIC") == ([], [])
    assert found("boiler noise", mode="RECALL_MODE_SEMANTIC", limit=1) == ([LIFE[1]], [LIFE[1]])
    assert found("hello") == ([], ["Hello"])
    assert len(found("Explain quantum chromodynamics", min_relevance=-1)[0]) == len(LIFE)
    assert either.recall(scope, "boiler", relevant_only=True, offset=1) == []


def test_a_search_has_a_lower_bar_than_a_context(model, scope, session):
    facts = ["Is allergic to peanuts", "Prefers short answers without emoji", *LIFE]
    model.BatchRemember(scope=scope, memories=[{"content": text} for text in facts])
    ingest(model, session | {"session_id": "earlier"}, [user(text) for text in facts])
    model.Flush(session=session | {"session_id": "earlier"})

    def memories(query):
        return [hit.memory.content for hit in model.recall(scope, query, relevant_only=True)]

    def messages(query):
        hits = model.search(session | {"session_id": ""}, query, relevant_only=True)
        return [hit.entry.content for hit in hits]

    assert facts[0] in memories("dietary restrictions")
    assert facts[1] in messages("How should I format my replies?")
    assert facts[0] not in remembered(assemble(model, session, "dietary restrictions"))
    for query in ("derivative of sin(x)", "How do black holes form?"):
        assert memories(query) == messages(query) == []
