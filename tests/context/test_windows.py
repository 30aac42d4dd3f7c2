"""A prompt is the last prompt plus what is new, until there is a reason to rebuild it."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from recalld.v1 import context_pb2 as pb
from tests.context.loop import Loop
from tests.sessions.talk import assistant, chat, compact, ingest, named, pass_time, user
from tests.support.api import Api
from tests.support.databases import sql
from tests.support.model_servers import Reply
from tests.support.model_servers.dialects import png
from tests.support.prompts import FORMATS, assemble, messages_of, text_of
from tests.support.servers import eventually

each_shape = pytest.mark.parametrize("shape", FORMATS)
BLINK = timedelta(seconds=2)
LAPTOP = "The budget for a new laptop is 1200 euros"
LOG = "\n".join(f"line {n}: the build of module {n * 7} has finished" for n in range(2000))
WORDS = "Pack light, and book the museum before noon, since the queue is long after that. "


def remember(api, scope, content, supersedes="", **fields):
    memory = {"content": content, **fields}
    return api.Remember(scope=scope, memory=memory, supersedes=supersedes).memory.id


def share(api, scope, content):
    """An org-wide memory is never in the profile, so only a turn can recall it."""
    return remember(api, scope | {"user_id": ""}, content)


def update(api, scope, memory_id, **fields):
    mask = {"paths": list(fields)}
    api.UpdateMemory(scope=scope, memory={"id": memory_id, **fields}, update_mask=mask)


@each_shape
def test_a_chat_with_a_memory_only_grows_and_keeps_its_reasoning(api, session, scope, shape):
    remember(api, scope, LAPTOP)
    loop = Loop(api, session, shape, 4000)
    for question in ("I need a new laptop", "Yes please", "Is that laptop within my budget?", "Ok"):
        loop.turn(question)
    assert loop.reasons == ["NEW", "", "", ""]
    assert loop.text.count("1200 euros") == loop.text.count("Today is") == 1
    assert [own.memory.content for own in loop.reply.memories] == [LAPTOP]
    assert shape == "chat" or loop.text.count("Let me think.") == 3


@each_shape
def test_a_long_tool_loop_is_rarely_rebuilt_and_keeps_its_task(api, session, scope, shape):
    loop = Loop(api, session, shape, 8000)
    loop.ask("Find out why the laptop build fails")
    remember(api, scope, "The laptop build fails without the cache")
    assert loop.tool_step("started") == "" and "without the cache" not in loop.text
    for step in range(60):
        loop.tool_step(LOG[step * 500 :][:700])
        assert "why the laptop build fails" in loop.text and LOG[step * 500 :][:600] in loop.text
    assert set(loop.reasons[1:]) == {"", "FULL"} and loop.reasons.count("FULL") <= 8


def test_asking_again_gives_the_same_prompt_on_any_replica(api, uncached_server, session, scope):
    remember(api, scope, LAPTOP)
    loop = Loop(api, session)
    loop.turn("Hello there")
    loop.ask("I need a new laptop")
    for loop.api in (uncached_server.api, api):
        assert loop.assemble() == "" and loop.prompt == loop.last
    loop.answer(thinking="Twelve hundred, then.")
    assert loop.ask("Thanks") == "" and "Twelve hundred" in loop.added


def test_a_new_query_replaces_the_newest_recalled_part_until_it_is_answered(api, session, scope):
    share(api, scope, LAPTOP)
    share(api, scope, "The beagle is called Pico")
    loop = Loop(api, session, include_org_wide=True)
    loop.turn("Hello there")
    loop.ask("Tell me more", query="laptop budget")
    assert "1200" in loop.text
    assert loop.assemble(query="beagle") == "" and "Pico" in loop.text and "1200" not in loop.text
    loop.tool_step("done", thinking="It could be for either prompt.", query="laptop budget")
    assert "Pico" in loop.text and "1200" not in loop.text and "either prompt" not in loop.text


def test_a_memory_that_is_written_while_a_question_is_open_reaches_its_prompt(api, session, scope):
    loop = Loop(api, session)
    loop.ask("I need a new laptop")
    remember(api, scope, LAPTOP)
    assert loop.assemble() == "DIVERGED" and "1200" in loop.text


@each_shape
def test_a_query_that_is_stored_with_its_answer_extends_the_prompt(api, session, scope, shape):
    remember(api, scope, LAPTOP)
    loop = Loop(api, session, shape)
    loop.turn("Hello there")
    for question in ("I need a new laptop", "Yes please"):
        assert loop.assemble(query=question) == "" and loop.added
        response = loop.model.answer(loop.prompt, Reply("Fine.", f"On {question}"))
        ingest(api, session, [user(question)])
        loop.store(loop.model.payloads(response))
    assert loop.ask("Good") == "" and loop.text.count("1200") == 1
    assert shape == "chat" or "On Yes please" in loop.text


def test_a_changed_or_superseded_memory_is_taken_back_once(api, session, scope):
    first = remember(api, scope, LAPTOP)
    loop = Loop(api, session, max_tokens=4000)
    loop.turn("I need a new laptop")
    update(api, scope, first, tags=["money"])
    assert loop.turn("Go on") == "" and "euros" not in loop.added
    update(api, scope, first, content="May spend 900 euros")
    assert loop.turn("And then") == ""
    assert f"No longer holds: {LAPTOP}" in loop.added and "Now: May spend 900" in loop.added
    remember(api, scope, "Has 700 euros left", supersedes=first)
    assert loop.turn("Right") == ""
    assert "No longer holds: May spend 900" in loop.added and "Now: Has 700" in loop.added
    assert [own.memory.content for own in loop.reply.memories] == ["Has 700 euros left"]
    assert loop.turn("Fine") == "" and "euros" not in loop.added


def test_a_new_pin_comes_with_the_next_question(api, session, scope):
    loop = Loop(api, session)
    loop.turn("Hello there")
    remember(api, scope, "Is allergic to nuts", pinned=True)
    assert loop.turn("Go on") == "" and "allergic to nuts" in loop.added
    assert loop.turn("More") == "" and loop.text.count("allergic") == 1
    assert loop.turn("Now", instructions="Be brief.") == "INSTRUCTIONS"
    assert "allergic" in loop.prompt["system"] and loop.text.count("allergic") == 1


@pytest.mark.parametrize(
    ("reason", "fields"),
    [
        ("BUDGET", {"max_tokens": 3000}),
        ("INSTRUCTIONS", {"instructions": "Be brief."}),
        ("INSTRUCTIONS", {"tools_version": "2"}),
        ("SCOPE", {"filter": {"tags": ["work"]}}),
        ("SCOPE", {"exclude_other_sessions": True}),
    ],
)
def test_changed_settings_rebuild_without_reasoning(api, session, scope, reason, fields):
    share(api, scope, LAPTOP)
    loop = Loop(api, session, include_org_wide=True)
    loop.turn("I need a new laptop")
    assert loop.turn("Where is the station?", **fields) == reason
    assert "Let me think" not in loop.text
    assert ("1200" in text_of(loop.prompt["messages"][0])) == (reason != "SCOPE")
    assert loop.turn("Thanks", **fields) == "" and "Let me think" in loop.added
    reply = assemble(api, session, "chat", include_org_wide=True, **fields)[1]
    assert reply.rebuilt == pb.REBUILD_REASON_FORMAT


@pytest.mark.parametrize(
    "way", ["forget", "purge", "expire", "redact", "delete", "ttl", "pop", "redact own", "text"]
)
def test_what_is_removed_leaves_the_next_prompt_on_every_replica(
    server, uncached_server, session, scope, org, way
):
    api, other, secret = server.api, named(session, "other"), "The locker code is 7391"
    if way in ("forget", "purge", "expire"):
        memory_id = remember(api, scope, secret)
    elif way not in ("pop", "redact own"):
        (entry_id,) = ingest(api, other, [user(secret)])
    loop = Loop(api, session)
    loop.turn("What is the locker code?")
    loop.ask(secret if way in ("pop", "redact own") else "Go on")
    assert "7391" in loop.text
    # The server that has the window in memory doesn't see the removal happen.
    api = uncached_server.api
    if way in ("forget", "purge"):
        api.Forget(scope=scope, id=memory_id, purge=way == "purge")
    elif way == "expire":
        update(api, scope, memory_id, expires_at=datetime.now(UTC) + BLINK)
        eventually(lambda: not api.recall(scope, "locker"))
    elif way == "redact":
        api.RedactMessages(session=other, ids=[entry_id])
    elif way == "redact own":
        api.RedactMessages(session=session, ids=[3])
    elif way == "text":
        api.RedactText(org_id=org, user_id="u1", text="code is 7391")
    elif way == "delete":
        api.Clear(session=other, delete_session=True)
    elif way == "ttl":
        api.UpdateSession(session=other, ttl={"seconds": 60})
        pass_time(server.database_url, org, 120)
    else:
        api.PopMessage(session=session)
    window = api.GetWindow(session=session)
    assert (window.stale or way == "redact own") and "7391" not in str(window)
    assert "7391" not in str(
        sql(server.database_url, f"SELECT * FROM sessions WHERE org_id = '{org}'")
    )
    assert "7391" not in str(assemble(api, session, loop.shape, preview=True, **loop.fields))
    assert loop.assemble() == "REMOVED" and "7391" not in str(loop.reply)


def test_an_erased_users_window_does_not_return_under_the_same_ids(
    api, uncached_server, session, org
):
    Loop(api, session).ask("The locker code is 7391")
    uncached_server.api.Erase(org_id=org, user_id="u1")
    loop = Loop(api, session)
    loop.ask("Hello again")
    assert "Hello again" in loop.text and "7391" not in str(loop.reply)


def test_a_redaction_takes_the_windows_summary_with_it(server, session, org):
    def summaries():
        rows = sql(
            server.database_url, f"SELECT window_summary FROM sessions WHERE org_id = '{org}'"
        )
        return str(rows)

    secret = user("My passport number is 55512345, and I was born in Turku in 1981.")
    ids = ingest(server.api, session, [*chat(2), secret, *chat(200, 3)])
    loop = Loop(server.api, session)
    loop.ask("Anything else?")
    assert "55512345" in summaries() and "55512345" in loop.text
    server.api.RedactMessages(session=session, ids=ids[2:3])
    assert "55512345" not in summaries()
    assert loop.assemble() == "REMOVED" and "55512345" not in loop.text


def test_an_answer_that_is_popped_unseen_changes_nothing(api, session):
    loop = Loop(api, session)
    loop.turn("Hello there")
    loop.turn("Write a poem", "A bad poem")
    api.PopMessage(session=session)
    assert loop.assemble() == "" and loop.prompt == loop.last


def test_a_chat_within_two_thirds_of_the_budget_is_whole(api, session):
    said = [user("A trip, 900 euros at most")]
    for day in range(1, 11):
        said += [assistant(f"Day {day}: {WORDS * 5}"), user(f"Good. Now day {day + 1}.")]
    ingest(api, session, said)
    compact(api, session, threshold=0)
    prompt, reply = assemble(api, session, "chat")
    assert len(prompt["messages"]) == len(said) and 1100 < reply.token_count < 1500


@each_shape
def test_turns_that_leave_are_summarized_and_the_first_message_stays(api, session, shape):
    loop = Loop(api, session, shape, 2000)
    loop.turn("A trip, 900 euros at most")
    loop.turn("My sister Ingrid comes along, and she needs a wheelchair ramp at the hotel.")
    while "earlier_conversation" not in loop.text:
        loop.turn(
            "That sounds good to me, so please go on with the plan for the day after that.",
            WORDS * 4,
        )
    summary = loop.text.split("<earlier_conversation>")[1].split("</earlier_conversation>")[0]
    assert "900 euros at most" in text_of(messages_of(loop.prompt)[0]) and "Ingrid" in summary
    assert loop.reply.history[0].depth and loop.reply.token_count < 1500
    compact(api, session, threshold=0)
    assert [loop.turn("Next.", WORDS) for _ in range(3)] == [""] * 3


def test_old_recalled_parts_go_before_old_output_and_that_before_turns(api, session, scope):
    for number in range(12):
        share(api, scope, f"Crate{number} holds {WORDS * 4}")
    loop = Loop(api, session, "chat", 1500, include_org_wide=True)
    while "FULL" not in loop.reasons:
        loop.turn(f"Crate{len(loop.reasons)}")
    assert "Crate0 holds" in text_of(loop.last)
    assert "Crate0 holds" not in loop.text and "earlier_conversation" not in loop.text
    assert len(loop.prompt["messages"]) == 2 * len(loop.reasons) - 1

    loop = Loop(api, named(session, "tools"), "chat", 4000, shares={"memories": 0, "related": 0})
    loop.ask("Build it")
    while "FULL" not in loop.reasons:
        loop.tool_step(LOG[:1500])
    outputs = [m["content"] for m in loop.prompt["messages"] if m["role"] == "tool"]
    assert len(outputs) == len(loop.reasons) - 1
    assert "[…]" in outputs[0] and outputs[-1] == LOG[:1500]


@each_shape
def test_output_that_could_never_be_whole_is_cut_once(api, session, shape):
    loop = Loop(api, session, shape, 4000)
    loop.ask("Did module 7700 build?")
    assert loop.tool_step(LOG) == "" and "[…]" in loop.added and "module 7700 has" in loop.added
    assert shape == "chat" or "I need the tool." in loop.text
    assert loop.tool_step("ok") == ""


def test_a_late_result_rebuilds_and_joins_its_call(api, session):
    loop = Loop(api, session)
    loop.ask("Go")
    response = loop.answer("", calls=[("run", {})])
    assert loop.turn("Any news?") == "" and "No result was recorded" in loop.text
    loop.turn("And now?")
    loop.store(loop.model.results(response, ["All green"]))
    assert loop.ask("So?") == "DIVERGED"
    assert loop.text.index("All green") < loop.text.index("Any news?")


def test_a_paused_turn_is_sent_back_as_it_is(api, session):
    loop = Loop(api, session)
    loop.ask("Search the web")
    response = loop.answer("Searching.", search="Rain in Oslo", pause=True)
    assert loop.assemble() == "" and loop.prompt["messages"][-1]["content"] == response["content"]
    loop.answer("It rains.", "Found it.")
    assert loop.ask("Thanks") == "" and "Found it." in loop.added


def test_a_hosted_call_is_paired_or_left_out_with_its_result(api, session):
    loop = Loop(api, session)
    loop.ask("Search the web")
    loop.answer("It rains.", search=LOG)
    loop.ask("And tomorrow?")
    assert "It rains." in loop.text and "server_tool_use" not in loop.text
    loop.answer("Searching.", search="Sun", pause=True)
    loop.assemble()
    assert loop.ask("Never mind") == "DIVERGED" and "server_tool_use" not in loop.text


def test_the_date_is_given_again_on_a_new_day(api, session):
    def day(number):
        return {"now": {"seconds": 86400 * number}}

    loop = Loop(api, session)
    loop.turn("What day is it tomorrow?", **day(1))
    assert "Today is Friday, 1970-01-02" in loop.text
    assert loop.ask("And now?", **day(2)) == "" and "Saturday, 1970-01-03" in loop.added
    assert loop.tool_step("ok", **day(3)) == "" and "Sunday, 1970-01-04" in loop.added
    assert loop.tool_step("ok", **day(3)) == "" and "Today" not in loop.added


def test_claude_gets_no_more_large_images_than_it_takes(api, session):
    loop = Loop(api, session, max_tokens=200_000)
    for _ in range(24):
        loop.ask("Look", png(2356, 1530))
        loop.answer()
    assert loop.reasons.count("FULL") == 1 and "[image omitted]" in loop.text
    assert loop.prompt["messages"][-1]["content"][-1]["type"] == "image"


def test_a_history_share_of_zero_shows_only_the_newest_turn(api, session):
    loop = Loop(api, session, shares={"history": 0})
    loop.turn("Why are parcels heavy?")
    loop.ask("Whales sing")
    assert loop.tool_step("ok") == "" and "parcels" not in loop.text and "left out" not in loop.text


def test_a_preview_and_a_read_key_leave_the_window_as_it_is(api, start_server, session, org):
    loop = Loop(api, session)
    loop.ask("Hello there")
    before = api.GetWindow(session=session)
    assert assemble(api, session, "gemini", preview=True)[1].rebuilt == pb.REBUILD_REASON_FORMAT
    key = api.CreateApiKey(org_id=org, role="KEY_ROLE_READ").secret
    with Api(start_server("--auth", "keys").address, key=key) as reader:
        assert assemble(reader, session, "gemini")[1].rebuilt == pb.REBUILD_REASON_FORMAT
        assert reader.GetWindow(session=session) == before
    loop.answer()
    assert loop.ask("Good") == "" and "Let me think." in loop.added


def test_a_fork_and_a_new_session_of_the_same_name_start_without_a_window(api, session):
    Loop(api, session).turn("Hello there")
    api.ForkSession(session=session, new_session_id="fork")
    api.Clear(session=session, delete_session=True)
    for own in (session, named(session, "fork")):
        assert not api.GetWindow(session=own).messages
        assert Loop(api, own).ask("Again") == "NEW"


def test_the_window_names_the_source_of_each_part(api, session, scope):
    pin, laptop = remember(api, scope, "Is vegan", pinned=True), remember(api, scope, LAPTOP)
    (quoted,) = ingest(api, named(session, "other"), [assistant("The laptop has a broken hinge")])
    loop = Loop(api, session, instructions="Be brief.")
    loop.ask("I need a new laptop")
    loop.tool_step("In stock")
    window = api.GetWindow(session=session)
    kinds = [pb.PromptMessageKind.Name(m.kind).split("_")[-1] for m in window.messages]
    assert kinds == ["INSTRUCTIONS", "PINNED", "PROFILE", "RECALLED", *["HISTORY"] * 3]
    assert [
        [s.memory_id or (s.session_id, s.entry_id) for s in m.sources] for m in window.messages
    ] == [
        [],
        [pin],
        [laptop],
        [("other", quoted)],
        *([(session["session_id"], number)] for number in (1, 2, 3)),
    ]
    assert (
        window.token_count == loop.reply.token_count == sum(m.token_count for m in window.messages)
    )
    assert (window.rebuilt, window.stale) == (pb.REBUILD_REASON_NEW, False)
    assert window.messages[-1].parts[0].tool_result.parts[0].text == "In stock"
    assert "Be brief" not in str(window)


def test_explain_accounts_for_every_token_and_hit(api, session, scope):
    laptop = share(api, scope, LAPTOP)
    loop = Loop(api, session, instructions="Be brief.", explain=True, include_org_wide=True)

    def outcome():
        assert sum(loop.reply.tokens_by_part.values()) == loop.reply.token_count
        return {own.source.memory_id: own.outcome for own in loop.reply.considered}.get(laptop)

    loop.ask("I need a new laptop")
    assert outcome() == pb.OUTCOME_SHOWN and loop.reply.tokens_by_part["memories"] > 8
    assert loop.assemble() == "" and outcome() == pb.OUTCOME_SHOWN
    assert loop.tool_step("In stock") == "" and outcome() is None
    loop.answer()
    assert loop.ask("Is that new laptop in my budget?") == "" and outcome() == pb.OUTCOME_IN_WINDOW


def test_parts_come_with_the_payloads_that_may_be_replayed(api, session):
    def messages(**fields):
        reply = api.AssembleContext(
            session=session, max_tokens=2000, format="CONTEXT_FORMAT_PARTS", **fields
        )
        assert not reply.prompt_json
        return [m for m in reply.messages if m.role == "assistant"]

    model = Loop(api, session)
    ingest(api, session, [user("Hello there")])
    messages()
    response = model.model.answer({"messages": [user("Hello there")]}, Reply("Hi.", "Greet."))
    model.store([response])
    ingest(api, session, [user("Good")])
    (answer,) = messages()
    assert [part.WhichOneof("kind") for part in answer.parts] == ["reasoning", "text"]
    assert answer.payload_json == api.messages(session)[1].payload_json
    (answer,) = messages(instructions="Be brief.")
    assert [part.text for part in answer.parts] == ["Hi."] and not answer.payload_json


def test_unsigned_reasoning_stays_for_its_tool_loop_in_a_new_window(api, session):
    call = {"id": "c1", "type": "function", "function": {"name": "run", "arguments": "{}"}}
    loop = Loop(api, session, "chat")
    loop.store([user("Hi"), {"role": "assistant", "content": "Hello", "reasoning": "Old."}])
    loop.store([user("Go"), {"role": "assistant", "tool_calls": [call], "reasoning": "Run it."}])
    loop.store([{"role": "tool", "tool_call_id": "c1", "content": "ok"}])
    assert loop.assemble() == "NEW" and loop.prompt["messages"][-2]["reasoning"] == "Run it."
    assert "Old." not in loop.text


def test_an_approval_is_a_tool_step_that_stays_with_its_request(api, session, scope):
    request = {"type": "mcp_approval_request", "id": "mcpr_1", "name": "buy_laptop"}
    request |= {"arguments": "{}", "server_label": "shop"}
    approval = {"type": "mcp_approval_response", "approval_request_id": "mcpr_1", "approve": True}
    fields = {"session": session, "max_tokens": 2000, "format": FORMATS["responses"]}
    ingest(api, session, [user("Go on")])
    api.AssembleContext(**fields)
    remember(api, scope, LAPTOP)
    Loop(api, session).store([request, approval])
    reply = api.AssembleContext(**fields)
    assert json.loads(reply.prompt_json)["input"][1:] == [request, approval] and not reply.rebuilt


def test_a_chat_call_whose_reasoning_is_left_out_keeps_the_field(api, session):
    loop = Loop(api, session, "chat")
    loop.ask("Run it")
    assert loop.tool_step("Done", thinking=WORDS * 200) == ""
    assert loop.prompt["messages"][1]["reasoning_content"] == "[omitted]"


@pytest.mark.parametrize("shape", ["chat", "responses"])
def test_a_step_does_not_join_an_answer_that_was_sent_before_it(api, session, shape):
    loop = Loop(api, session, shape)
    loop.store(loop.model.question("Run it"))
    loop.prompt = {loop.model.messages_key: loop.model.question("Run it")}
    loop.answer("I will.")
    loop.assemble()
    response = loop.answer("Now.", calls=[("run", {})])
    loop.store(loop.model.results(response, ["Done"]))
    assert loop.assemble() == ""
    assert messages_of(loop.prompt)[1]["content"] == "I will."


@each_shape
def test_the_newest_system_message_outlasts_a_rebuild(api, session, shape):
    ingest(api, session, [*chat(4), {"role": "system", "content": "Answer in French."}])
    loop = Loop(api, session, shape)
    loop.ask("What does the log say? " + LOG)
    assert "Answer in French." in loop.text


@pytest.mark.parametrize("shape", ["chat", "vercel"])
def test_a_small_window_keeps_the_turn_before_its_question(api, session, shape):
    loop = Loop(api, session, shape, 600)
    for number in range(30):
        loop.turn(f"Question {number} about the parcel", f"Answer {number} about the dock")
        assert number == 0 or f"Answer {number - 1} about" in loop.text
    assert "FULL" in loop.reasons


def test_the_largest_budget_gives_about_the_same_count_as_a_small_one(api, session):
    ingest(api, session, chat(5))
    small, large = (assemble(api, session, "chat", size)[1] for size in (2000, 2**31 - 1))
    assert small.token_count <= large.token_count < 1.5 * small.token_count


def test_a_redacted_chat_call_keeps_a_mark_for_its_reasoning(api, session):
    loop = Loop(api, session, "chat")
    loop.ask("Run it")
    loop.tool_step("Done", thinking="A secret.")
    api.RedactMessages(session=session, ids=[2])
    assert loop.assemble() == "REMOVED" and "secret" not in loop.text
    assert loop.prompt["messages"][1]["reasoning_content"] == "[omitted]"


@each_shape
@pytest.mark.parametrize("thinking", ["", "Let me think."])
@pytest.mark.parametrize("calls", [[], [("run", {})]])
def test_an_answer_that_is_stored_twice_is_accepted(api, session, shape, thinking, calls):
    loop = Loop(api, session, shape)
    loop.ask("Run it")
    response = loop.answer("I will.", thinking, calls=calls, search="News")
    loop.store(loop.model.payloads(response))
    loop.store(loop.model.results(response, ["Done"]) if calls else loop.model.question("Well?"))
    loop.assemble()
    assert "I will." in loop.text
