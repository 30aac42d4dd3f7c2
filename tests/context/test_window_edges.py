"""Windows of odd sessions, and at the edges of their budgets."""

import json

import anthropic
import openai
import pytest

import recalld
from tests.context.loop import Loop
from tests.sessions.talk import assistant, chat, ingest, user
from tests.support.model_servers import MODELS, ModelServer, Reply, dialects, extends
from tests.support.prompts import assemble, text_of

both_kinds_of_roles = pytest.mark.parametrize("shape", ["anthropic", "chat"])
SYSTEM = {"role": "system", "content": "Be brief."}
WORDS = "Pack light, and book the museum before noon, since the queue is long after that. "


@both_kinds_of_roles
@pytest.mark.parametrize("answers", [[], [assistant("Hi")]], ids=["unanswered", "answered"])
@pytest.mark.parametrize("query", ["", "And now?"])
def test_a_window_outlives_a_query_that_was_its_only_question(api, session, shape, answers, query):
    ingest(api, session, [SYSTEM])
    loop = Loop(api, session, shape)
    loop.assemble(query="Good morning")
    ingest(api, session, answers)
    loop.assemble(query=query)
    assert "Good morning" not in loop.text and "Be brief." in loop.text and query in loop.text


def test_a_query_that_has_displaced_the_last_answer_can_be_asked_again(api, session):
    ingest(api, session, chat(2))
    loop = Loop(api, session, max_tokens=500, query="What about this and that thing? " * 200)
    loop.assemble()
    assert loop.assemble() == "" and loop.prompt == loop.last


def test_a_question_that_fits_is_not_cut_for_the_opening_or_for_recall(api, session):
    loop = Loop(api, session, "chat")
    loop.turn(WORDS * 15, WORDS * 15)
    question = " ".join(f"Is shelf {n} of the hall empty?" for n in range(170))
    whole = Loop(api, session | {"session_id": "alone"}, "chat", exclude_other_sessions=True)
    whole.ask(question)
    assert 1500 < whole.reply.token_count < 1850
    assert loop.ask(question) == "FULL" and question in loop.text and "Pack light" in loop.text


def test_arguments_that_were_stored_with_escapes_can_be_cut(api, session):
    call = dialects.output("chat", "a", "", [("c1", "write", {"text": "数据库 🙂 " * 800})])
    assert "\\u6570" in text_of(call)
    loop = Loop(api, session, "chat", 800)
    loop.store(loop.model.question("Save it") + call)
    loop.store(dialects.results("chat", [("c1", "write", "Saved")]))
    loop.assemble()
    assert "数据库" in loop.text and "Saved" in loop.text


def test_pins_leave_room_for_the_chat_once_the_window_is_full(api, session, scope):
    for n in range(40):
        pin = {"content": f"The code for region {n * 13} is kept in binder {n * 7}", "pinned": True}
        api.Remember(scope=scope, memory=pin)
    loop = Loop(api, session, "chat", 800)
    for n in range(6):
        loop.ask(f"Where is parcel {n}?")
        loop.answer(f"At dock {n}.", thinking="")
    assert "At dock 4." in loop.text and loop.reasons.count("FULL") == 1
    assert loop.reply.pinned_omitted + len(loop.reply.memories) >= 40


def test_asking_again_adds_no_pin_that_the_rebuild_had_no_room_for(api, session, scope):
    api.Remember(scope=scope, memory={"content": "Rex eats only raw fish. " * 30, "pinned": True})
    loop = Loop(api, session, "chat", 500)
    loop.ask("Look", dialects.png(2356, 1530))
    assert loop.reply.pinned_omitted == 1
    for _ in range(2):
        assert loop.assemble() == "" and loop.prompt == loop.last and loop.reply.pinned_omitted == 1
    api.Remember(scope=scope, memory={"content": "Has a heart condition", "pinned": True})
    loop.assemble()
    assert "heart condition" in loop.text


def test_a_chat_with_long_reasoning_is_rarely_rebuilt(api, session):
    ingest(api, session, chat(80))
    api.Flush(session=session)
    loop = Loop(api, session)
    for n in range(18):
        loop.ask(f"Ok, {n}")
        loop.answer(thinking=WORDS * 4)
    assert loop.reasons.count("FULL") <= 2


@pytest.mark.parametrize("shape", ["anthropic", "responses"])
def test_reasoning_that_has_no_room_is_left_out_without_a_rebuild(api, session, shape):
    loop = Loop(api, session, shape)
    loop.turn("Hello there")
    loop.ask("Which museum is best?")
    loop.answer("The print room.", thinking=WORDS * 80)
    loop.turn("When does it open?")
    loop.ask("Thanks")
    assert loop.reasons == ["NEW", "", "", ""] and "The print room." in loop.text
    assert loop.text.count("Let me think.") == 2 and "Pack light" not in loop.text


@pytest.mark.parametrize("earlier", [0, 80])
def test_a_full_window_keeps_what_the_turn_before_recalled(api, session, scope, earlier):
    api.Remember(scope=scope, memory={"content": "The budget for a new laptop is 1200 euros"})
    ingest(api, session, chat(earlier))
    api.Flush(session=session)
    loop = Loop(api, session)
    loop.ask("I need a new laptop")
    loop.answer(WORDS * 80)
    assert loop.ask("Which museum opens before noon on a Sunday in winter?") == "FULL"
    assert loop.text.index("1200 euros") < loop.text.index("I need a new laptop")


@pytest.mark.parametrize(("distinct", "reason"), [(False, ""), (True, "FULL")])
def test_a_nearly_full_window_is_rebuilt_only_for_hits_that_it_would_show(
    api, session, distinct, reason
):
    for n in range(40):
        said = f"The zeppelin leaves from mast {n * distinct}. " + "It is a long walk. " * 4
        ingest(api, session | {"session_id": f"old{n}"}, [assistant(said + "Go. " * n * distinct)])
    api.Flush(session=session | {"session_id": ""})
    loop = Loop(api, session, "chat")
    loop.turn("Hello there", WORDS * 85)
    assert loop.ask("What did you tell me about the zeppelin?") == reason
    assert "zeppelin leaves" in loop.text


@pytest.mark.parametrize("shape", ["anthropic", "chat", "responses"])
def test_the_readmes_loop_runs_through_the_providers_own_sdk(server, org, shape):
    sdk = anthropic.Anthropic if shape == "anthropic" else openai.OpenAI
    session, last, reasons = {"session_id": "s1", "user_id": "u1"}, None, []
    with (
        ModelServer(MODELS[shape](), lambda _: Reply(WORDS * 4, "Keep it short.")) as provider,
        sdk(api_key="none", base_url=provider.url) as llm,
        recalld.Client(server.address, org_id=org) as client,
    ):
        client.remember("Prefers an aisle seat on a flight", user_id="u1")
        for turn in range(16):
            question = {"role": "user", "content": f"Book me a seat on flight {turn}"}
            client.ingest(messages=question, **session)
            asked = shape if shape == "anthropic" else f"openai_{shape}"
            context = client.assemble_context(max_tokens=1200, format=asked, **session)
            if shape == "anthropic":
                response = llm.messages.create(model="m", max_tokens=100, **context.prompt)
            else:
                calls = llm.chat.completions if shape == "chat" else llm.responses
                response = calls.create(model="m", **context.prompt)
            client.ingest(messages=response, **session)
            assert context.rebuilt or extends(last, context.prompt)
            assert text_of(context.prompt).count("aisle seat") == 1
            last = context.prompt
            reasons.append(context.rebuilt)
    assert set(reasons) == {"new", "full", None}


@both_kinds_of_roles
def test_a_system_message_from_mid_session_outlasts_many_rebuilds(api, session, shape):
    loop = Loop(api, session, shape)
    loop.turn("Where should I go?", "Try Ghent.")
    ingest(api, session, [{"role": "system", "content": (wish := "Answer in French.")}])
    for number in range(16):
        loop.turn(f"And on day {number}?", WORDS * 11)
        assert [own.content for own in loop.reply.history if own.role == "system"] == [wish]
    assert loop.reasons.count("FULL") > 1


def test_chat_answers_that_become_one_message_keep_all_their_reasoning(api, session):
    def answer(call_id, thoughts):
        call = {"id": call_id, "type": "function", "function": {"name": "run", "arguments": "{}"}}
        message = {"role": "assistant", "tool_calls": [call], "reasoning_content": thoughts}
        return {"payload_json": json.dumps(message)}

    ingest(api, session, [user("Run both"), answer("a", "First."), answer("b", "Second.")])
    prompt, _ = assemble(api, session, "chat")
    assert prompt["messages"][1]["reasoning_content"] == "First.\n\nSecond."
