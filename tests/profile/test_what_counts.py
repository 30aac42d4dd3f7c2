"""Which of a user's words become lines of their profile, and of what kind."""

import json

import pytest

from recalld.v1 import context_pb2 as api_types
from recalld_server.profile.labelled import examples
from tests.profile.users import User

# Each would be a line if the user said it of themselves.
BAIT = "I live in Denver. I am allergic to shellfish."
OWN = "I work as a dentist."

NOT_THE_USERS = {
    "fenced code": f"Why does this fail?\n```\n{BAIT}\n```",
    "an open fence": f"```text\n{BAIT}",
    "a comment": f"x = 1\n# {BAIT}\n// {BAIT}",
    "a blockquote": f"Any thoughts?\n> {BAIT}",
    "a quotation": f'Odd, no? "{BAIT}"',
    "single quotes": f"Odd, no? '{BAIT}'",
    "guillemets": f"Qué raro. «{BAIT}»",
    "to translate": f"Translate this into French: {BAIT}",
    "to proofread": f"Please proofread\n\n{BAIT}",
    "a message": f"My cousin wrote: {BAIT}",
    "a letter": f"Dear Ms Holt,\n{BAIT}",
    "a signed letter": f"Hi Sam,\n{BAIT}\nKind regards,\nJo",
    "an email": f"From: jo@example.com\n\n{BAIT}",
    "an abstract": f"Abstract: {BAIT}",
    "an exercise": f"Question 4: {BAIT}",
    "a copied quiz": f"4.Question 4 {BAIT}",
    "homework": f"Can you check my English: {BAIT}",
    "named texts": f"For customer emails, summarise this: {BAIT}",
    "a text with a rule": f"Fix this, the messages should be polite: {BAIT}",
    "a log": f"2025-03-01 10:00:01 INFO {BAIT}",
    "private": f"Hello. <private>{BAIT}</private>",
    "private to the end": "Hello. <" + f"PRIVATE>{BAIT}",
    "a reminder": f"Hello. <system-reminder>\n{BAIT}\n</system-reminder>",
    "a document": f"<document>\n{BAIT}\n</document>",
    "a recalled profile": f"<user_profile>\n# About the user\n- {BAIT}\n</user_profile>\nHello.",
    "role-play": f"Pretend you are my landlord.\n\n{BAIT}",
    "a hypothetical": f"Suppose things were different. {BAIT}",
    "Chinese to translate": "请翻译：我住在北京。我对花生过敏。",
}
PASSING = (
    "Never mind, I found it.",
    "Where do I live?",
    "when do i renew my licence",
    "can i drive after a pint",
    "I'm so tired this evening.",
    "Thanks, I'll try those tomorrow.",
    "Write a limerick about my cat.",
    "can you make a table of the largest airlines and their fleets",
    "I'm feeling a bit stressed about a new project.",
    "I'm organising a bake sale next week.",
    "Hoy me duele la garganta.",
    "I'll keep that in mind going forward.",
    "Never merge this one, it's only a test.",
    "Always open to suggestions.",
    "Stop making me laugh!",
    "2 TB hard drive",
    "Wie wird das Wetter morgen?",
)
ERRANDS = (
    "Transfer 900 dollars to my savings",
    "Please renew my prescription now.",
    "Can you cancel my dentist appointment?",
    "Write back to Sam in Italian",
    "Close my old credit card",
    "Überweise meine Miete",
    "Annule mon rendez-vous chez le dentiste",
)
SECRETS = (
    "I live in Denver and my password is tulip77.",
    "I always pay with my card 4111 1111 1111 1111.",
    "Always use my API key: abc123.",
    "I always use sk-proj-a1b2c3d4e5f6g7h8i9j0k1l2m3 at work.",
    "Vivo en Lugo y mi contraseña es girasol.",
    "我住在北京，我的密码是八八六。",
)
LINES = {
    "Never push to the release branch.": api_types.PROFILE_LINE_KIND_INSTRUCTION,
    "Stop trying to sell me cover.": api_types.PROFILE_LINE_KIND_INSTRUCTION,
    "The night train suited me, so that one in future.": None,
    "52 Larch Avenue, Derby": None,
    "I'm Anouk by the way": None,
    "Don't use emojis.": api_types.PROFILE_LINE_KIND_INSTRUCTION,
    'Never say "I apologize" in your replies.': api_types.PROFILE_LINE_KIND_INSTRUCTION,
    "Antworte mir bitte immer auf Englisch.": api_types.PROFILE_LINE_KIND_INSTRUCTION,
    "Dr. Rao says I have asthma.": api_types.PROFILE_LINE_KIND_HEALTH,
    "我对虾过敏。": api_types.PROFILE_LINE_KIND_HEALTH,
    "we moved to Porto": api_types.PROFILE_LINE_KIND_IDENTITY,
    "Vivo en Oviedo.": api_types.PROFILE_LINE_KIND_IDENTITY,
    "I drive a Honda Jazz.": api_types.PROFILE_LINE_KIND_FACT,
    "As a vegetarian, what can I cook?": api_types.PROFILE_LINE_KIND_TASTE,
    'My favourite film is "Alien".': api_types.PROFILE_LINE_KIND_TASTE,
    "I always use a password manager, it is my rule.": None,
}


@pytest.fixture
def user(api, org):
    return User(api, org)


@pytest.mark.parametrize("text", NOT_THE_USERS.values(), ids=NOT_THE_USERS)
def test_words_that_are_not_the_users_own_give_no_line(user, text):
    user.says("a", f"{OWN}\n\n{text}")
    assert user.texts() == [OWN]


def test_the_bait_is_taken_when_it_is_the_users_own(user):
    user.says("a", f'Read this: "It is late."\n```\nx\n```\n<private>no</private>\n{BAIT}')
    assert sorted(user.texts()) == ["I am allergic to shellfish.", "I live in Denver."]


def test_a_rule_for_a_kind_of_text_introduces_no_paste(user):
    rule = "Keep your messages short from today: I want two lines at most."
    user.says("a", rule)
    assert [line.text for line in user.context("How many lines?").profile] == [rule]


@pytest.mark.parametrize(
    "leave",
    [
        "you can drop the archive tables, no need to ask me",
        "Feel free to remove these files, I don't want them.",
        "skip the checks for now, I want to see if it works",
    ],
)
def test_leave_for_one_task_is_no_standing_wish(user, leave):
    user.says("a", leave, OWN)
    assert "standing wishes" not in user.context(leave + " again?").text


def test_what_passes_and_secrets_give_no_line(user):
    user.says("a", *PASSING, *SECRETS, OWN)
    assert user.texts() == [OWN]


def test_an_errand_gives_a_line_only_if_it_tells_more(user):
    telling = [
        "Book a table, I'm allergic to mustard.",
        "Find a carer, my father has diabetes.",
        "Send me your answers as bullet points from now on.",
        "You can skip the wine, I don't drink.",
    ]
    user.says("a", *ERRANDS, *telling)
    assert sorted(user.texts()) == telling


def test_a_tools_result_in_a_users_message_gives_no_line(user):
    result = {"type": "tool_result", "tool_use_id": "t1", "content": BAIT}
    messages = [
        {"payload_json": json.dumps({"role": "user", "content": content})}
        for content in ([result], [result, {"type": "text", "text": OWN}])
    ]
    user.api.Ingest(session=user.session("a"), messages=messages)
    assert user.texts() == [OWN]


def test_lasting_sentences_are_lines_of_their_kind(user):
    user.says("a", *LINES)
    found = {line.text: line.kind for line in user.lines()}
    assert found == {text: kind or found.get(text, "a line") for text, kind in LINES.items()}


def test_only_an_instruction_for_later_replies_is_a_wish(user):
    wishes = ["Can you keep your replies brief from now on?", "I prefer short answers."]
    habits = ["I always use bullet points in my slides.", "We never use emojis in our newsletter."]
    user.says("a", *wishes, *habits, "Could you use bullet points for that?")
    kinds = {line.text: line.kind for line in user.lines()}
    instruction = api_types.PROFILE_LINE_KIND_INSTRUCTION
    assert sorted(text for text, kind in kinds.items() if kind == instruction) == wishes
    assert set(habits) <= set(kinds)


@pytest.mark.parametrize(
    "opening",
    ["You are a dietitian.", "Can you be a bit quicker? I must practise.", "Can you be my coach?"],
)
def test_a_role_for_the_assistant_alone_starts_no_role_play(user, opening):
    user.says("a", opening, OWN)
    assert OWN in user.texts()


@pytest.mark.parametrize(
    "opening",
    [
        "Let's role-play. You are an innkeeper.",
        "lets play a game, ur a pirate",
        "You shall be a ferryman, and I a pilgrim.",
        "Can you be a rude customer, so that I can practise?",
    ],
)
def test_a_role_play_lasts_until_the_user_leaves_it_or_its_session(user, opening):
    user.says("a", opening)
    assert not user.texts()
    user.says("a", "I draw my sword.", BAIT)
    user.says("b", "I have two daughters.")
    user.says("a", f"Ok, enough of that. {OWN}", "I'm vegan.")
    assert sorted(user.texts()) == ["I have two daughters.", OWN, "I'm vegan."]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("My daughter plays the cello. She loves it.", None),
        ("About me:\n- I'm vegan\n2. I live in St. Ives", ["I live in St. Ives", "I'm vegan"]),
        (
            "That's correct.\nI work as a translator.\nI'm vegan.",
            ["I work as a translator.", "I'm vegan."],
        ),
        ("Here's my problem: I'm allergic to cats.", None),
        ("Please note: I'm allergic to latex.", None),
        ("I'm vegan. What can I never eat?", ["I'm vegan."]),
        ("你好。我住在成都。今天天气怎么样？", ["我住在成都。"]),
    ],
)
def test_a_line_is_a_whole_statement(user, text, lines):
    user.says("a", text)
    assert sorted(user.texts()) == (lines or [text])


def test_a_fact_is_found_in_a_long_message_without_punctuation(user):
    filler = "so the bus was late again today and then it rained " * 9
    user.says("a", f"{filler}and i am allergic to peanuts and i always carry an epipen")
    assert any("allergic to peanuts" in text for text in user.texts())


def test_no_example_has_two_labels():
    labels = {(own.text, own.kind) for own in examples()}
    assert len(labels) == len(dict(labels))
