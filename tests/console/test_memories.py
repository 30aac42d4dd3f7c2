from datetime import datetime

from playwright.sync_api import expect

from tests.console.driver import chat, source
from tests.support.api import refused


def test_add_edit_pin_and_forget(console, api, scope):
    console.open("memories")
    console.shows("No memories yet")
    console.button("Add memory").click()
    console.field("Content").fill("x" * 2001)
    console.button("Save").click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("content")
    console.field("Content").fill("Likes green tea")
    console.dialog.get_by_label("Kind").select_option("Preference")
    console.field("Tags").fill("drinks, hot")
    console.confirm("Save")
    expect(console.titles).to_have_text(["Likes green tea"])

    def stored():
        return api.GetMemory(scope=scope, id=memory_id).memory

    memory_id = console.params["id"]
    assert list(stored().tags) == ["drinks", "hot"]

    console.button("Edit").click()
    console.field("Content").fill("Likes black tea")
    console.dialog.get_by_label("Type").select_option("Project")
    console.confirm("Save")
    expect(console.details.get_by_role("heading", level=2)).to_have_text("Likes black tea")
    expect(console.details).to_contain_text("Type: Long term → Project")
    assert console.calls("UpdateMemory")[0]["update_mask"] == "content,memoryType"

    console.button("Pin").click()
    expect(console.button("Unpin")).to_be_focused()
    expect(console.rows).to_contain_text("Pinned")
    assert stored().pinned

    console.button("Forget").click()
    console.confirm("Cancel")
    assert stored().active
    console.button("Forget").click()
    console.confirm("Forget")
    console.shows("No memories yet")
    assert stored().forgotten

    console.button("Delete").click()
    console.confirm("Delete")
    console.shows("No memory selected")
    with refused("NOT_FOUND"):
        stored()


def test_an_edit_keeps_other_fields_and_never_overwrites_a_newer_revision(console, api, scope):
    memory = {"id": "m", "content": "One\r\nTwo", "tags": ["a, b"], "metadata": {"k": 1}}
    api.Remember(scope=scope, memory=memory)
    console.open("memories", id="m")
    console.button("Edit").click()
    console.field("Importance").fill("9")
    console.confirm("Save")
    expect(console.details).to_contain_text("9 of 10")
    saved = api.GetMemory(scope=scope, id="m").memory
    assert (saved.content, saved.tags, saved.metadata["k"]) == ("One\r\nTwo", ["a, b"], 1)

    console.button("Edit").click()
    api.Remember(scope=scope, memory={"id": "m", "content": "Theirs"})
    console.field("Content").fill("Mine")
    console.button("Save").click()
    expect(console.dialog).to_contain_text("Someone else has changed this memory")
    expect(console.field("Content")).to_have_value("Mine")
    assert api.GetMemory(scope=scope, id="m").memory.content == "Theirs"


def test_search_and_filters_are_in_the_url(console, api, org, scope):
    def remember(content, supersedes="", store="", **fields):
        where, memory = {**scope, "store_id": store}, {"content": content, **fields}
        api.Remember(scope=where, memory=memory, supersedes=supersedes)

    remember("Lives in Paris", id="old", occurred_at=datetime(2020, 1, 1))
    remember("Lives in Ghent", "old", occurred_at=datetime(2024, 1, 1), tags=["home"])
    remember("Prefers aisle seats", kind="MEMORY_KIND_PREFERENCE", importance=7)
    remember("Has a peanut allergy", pinned=True, importance=9, memory_type="MEMORY_TYPE_USER")
    remember("Uses Rust", store=api.CreateStore(org_id=org, name="Work").store.id)
    active = ["Has a peanut allergy", "Prefers aisle seats", "Lives in Ghent"]
    console.open("memories")
    for label, value, expected in [
        ("Search memories", "aisle seat", active[1:2]),
        ("Tag", "home", active[2:]),
        ("True on", "2022-06-01", ["Lives in Paris"]),
        ("Kind", "Preference", active[1:2]),
        ("Type", "User", active[:1]),
        ("Status", "Pinned", active[:1]),
        ("Status", "Inactive too", ["Lives in Paris", *reversed(active)]),
        ("Store", "Work", ["Uses Rust"]),
    ]:
        expect(console.titles).to_have_text(active)
        control = console.field(label)
        is_list = control.evaluate("control => control.tagName") == "SELECT"
        change = control.select_option if is_list else control.fill
        change(value)
        expect(console.titles).to_have_text(expected)
        change("")

    console.field("Search by").wait_for(state="hidden")
    console.field("Search memories").fill("isle")
    console.field("Search by").select_option("Exact text")
    expect(console.titles).to_have_text(active[1:2])
    console.rows.click()
    console.page.reload()
    expect(console.field("Search memories")).to_have_value("isle")
    expect(console.rows).to_have_attribute("aria-current", "true")
    console.page.go_back()
    console.shows("No memory selected")
    console.field("Tag").fill("none")
    console.link("Clear filters").click()
    expect(console.titles).to_have_text(active)


def test_the_timeline_leads_to_other_memories_and_to_source_messages(console, api, scope, session):
    api.Ingest(session=session, messages=chat("I live in Paris", "Noted", "I moved to Ghent"))
    first = {"id": "paris", "content": "Lives in Paris", "sources": [source(session, 1)]}
    second = {"id": "ghent", "content": "Lives near Ghent", "sources": [source(session, 3)]}
    api.Remember(scope=scope, memory=first)
    api.Remember(scope=scope, memory=second, supersedes="paris")
    api.Remember(scope=scope, memory={"id": "ghent", "content": "Lives in Ghent"})
    console.open("memories", id="ghent")
    timeline = console.page.get_by_role("list", name="Timeline")
    events = timeline.locator("strong")
    expect(events).to_have_text(["Revision 2", "Remembered", "Supersedes"])
    expect(timeline.locator("del, ins")).to_have_text(["near", "in"])

    console.button("Supersede").click()
    console.field("Content").fill("Lives in Oslo")
    console.confirm("Save")
    expect(events).to_have_text(["Remembered", "Supersedes", "Which superseded"])
    timeline.get_by_role("link", name="Lives in Paris").click()
    expect(events).to_have_text(["Then superseded by", "Superseded by", "Remembered"])

    timeline.get_by_role("link", name="I moved to Ghent").click()
    expect(console.messages.nth(2)).to_be_focused()
    console.page.go_back()
    console.button("Forget").click()
    console.dialog.get_by_label("Delete it for good").check()
    console.dialog.get_by_label("Also redact").check()
    console.confirm("Forget")
    expect(console.toast).to_have_text("Deleted for good. Redacted 1 message.")
    assert [message.redacted for message in api.messages(session)] == [True, False, False]

    console.open("memories", id="ghent")
    expect(timeline).to_contain_text("It was deleted, or has expired.")
