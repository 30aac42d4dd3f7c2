from playwright.sync_api import expect

from tests.console.driver import chat
from tests.support.servers import run_recalld


def test_find_export_and_erase_a_user(console, api, server, org, scope, session, tmp_path):
    page = console.page
    console.open("users")
    console.shows("No users yet")

    memory = {"content": "Lives in Ghent", "metadata": {"floor": 3}, "tags": ["home"]}
    stored = api.Remember(scope=scope, memory=memory).memory
    api.Ingest(session=session, messages=chat("Hello", "Hi", "Bye"))
    api.Remember(scope={**scope, "user_id": "other"}, memory={"content": "Has a cat"})
    page.reload()
    expect(page.get_by_role("rowheader")).to_have_text(["other", "u1"])
    page.get_by_role("searchbox").fill("u")
    expect(page.get_by_role("rowheader")).to_have_text(["u1"])
    expect(page.locator("td.apps, td.number")).to_contain_text(["desk", "1", "1", "3"])
    written = api.ListUsers(org_id=org, user_id="u1").users[0].last_active_at
    expect(page.locator("td time")).to_have_attribute("datetime", written.ToJsonString())
    assert console.params["q"] == "u"

    with page.expect_download() as download:
        console.button("Export u1").click()
    download.value.save_as(file := tmp_path / download.value.suggested_filename)

    console.button("Erase u1").click()
    expect(console.dialog).to_contain_text("1 active memory, 1 session and 3 messages")
    console.button("Erase user").click()
    console.confirm("Cancel")
    assert console.calls("Erase") == []
    console.button("Erase u1").click()
    console.dialog.get_by_role("textbox").fill("erase")
    console.confirm("Erase user")
    console.shows("No user found")
    assert [user.user_id for user in api.ListUsers(org_id=org).users] == ["other"]

    imported = run_recalld("import", file, "--address", server.address, "--org", org)
    assert imported.returncode == 0, imported.stderr
    assert api.GetMemory(scope=scope, id=stored.id).memory == stored
    assert [message.content for message in api.messages(session)] == ["Hello", "Hi", "Bye"]


def test_an_export_that_fails_or_is_cut_off_saves_no_file(console, api, scope):
    api.Remember(scope=scope, memory={"content": "Lives in Ghent"})
    page = console.page
    console.open("users")
    start = '{"records":[{"header":{}}]}\n'
    for body, report in [
        (start + '{"error":{"code":"aborted","message":"it was erased"}}\n', "it was erased"),
        (start + '{"records":[', "The reply was cut off"),
        (start, "no file was saved"),
    ]:
        page.route("**/Export", lambda route, _, body=body: route.fulfill(body=body))
        console.button("Export u1").click()
        expect(console.toast).to_contain_text(report)
    assert console.downloads == []
