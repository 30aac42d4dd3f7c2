"""The console with API keys, on a server that was installed from a wheel outside the checkout."""

import subprocess
import sys
import uuid
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.console.driver import Console, chat
from tests.support.api import Api
from tests.support.servers import HTTP, Server, run_recalld

ROOT = Path(__file__).parents[2]
ORG = f"org-{uuid.uuid4().hex}"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """pip builds the wheel, and then installs it."""
    folder = tmp_path_factory.mktemp("installed")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", folder, ROOT], check=True)
    return folder


@pytest.fixture(scope="module")
def guarded(installed, database_url):
    env = {"PYTHONPATH": str(installed)}
    with closing(Server(*HTTP, "--auth", "keys", database_url=database_url, env=env)) as server:
        yield server.start()


@pytest.fixture
def console(page, guarded):
    with Console(page, guarded.http_url) as opened:
        yield opened


@pytest.fixture(scope="module")
def admin(guarded, database_url):
    made = run_recalld(
        "keys", "create", "--role", "admin", "--org", ORG, "--database-url", database_url
    )
    with Api(guarded.address, key=made.stdout.strip()) as api:
        api.Remember(scope={"user_id": "u1"}, memory={"content": "Likes tea"})
        session = {"user_id": "u1", "app_name": "desk", "session_id": "s1"}
        api.Ingest(session=session, messages=chat("Hello"))
        yield api


def sign_in(console, secret):
    console.field("API key").fill(secret)
    console.button("Sign in").click()


def test_the_console_is_served_from_the_wheel(guarded, installed):
    (installed / "recalld_server" / "console" / "mark.txt").write_text("installed")
    assert httpx.get(f"{guarded.http_url}/console/mark.txt", trust_env=False).text == "installed"


def test_an_admin_signs_in_and_out(console, admin):
    page, secret = console.page, admin.CreateApiKey(role="KEY_ROLE_ADMIN").secret
    console.open("memories")
    sign_in(console, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("refused that key")
    sign_in(console, f" {secret} ")
    expect(console.titles).to_have_text(["Likes tea"])
    expect(page.get_by_role("banner")).to_contain_text(ORG)
    console.link("Users").click()
    page.reload()
    expect(console.button("Erase u1")).to_be_visible()
    assert [url for url in (page.url, *(r.url for r in console.requests)) if secret in url] == []

    console.button("Sign out").click()
    expect(console.field("API key")).to_be_focused()
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_a_read_key_of_one_user_opens_that_user_and_offers_no_writes(console, admin):
    page, made = console.page, admin.CreateApiKey(role="KEY_ROLE_READ", user_id="u1")
    page.goto(console.url)
    sign_in(console, made.secret)
    console.rows.click()
    expect(console.details).to_contain_text("Likes tea")
    expect(page.locator("main").get_by_role("button")).to_have_count(0)
    console.link("Sessions").click()
    page.get_by_role("textbox", name="App").fill("desk")
    console.rows.filter(has_text="s1").click()
    expect(console.messages).to_contain_text("Hello")
    expect(page.locator("main").get_by_role("button")).to_have_count(0)
    console.open("memories", user="u2")
    expect(page.get_by_role("alert")).to_contain_text("Your key doesn't reach this")

    # The server that revokes a key refuses it at once.
    admin.RevokeApiKey(id=made.key.id)
    console.open("memories")
    expect(page.get_by_role("alert")).to_contain_text("refused that key")


def test_a_write_key_opens_a_user_by_id(console, admin):
    console.page.goto(console.url)
    sign_in(console, admin.CreateApiKey(role="KEY_ROLE_WRITE").secret)
    console.field("User id").fill("u1")
    console.button("Open").click()
    console.rows.click()
    console.button("Pin").click()
    expect(console.rows).to_contain_text("Pinned")
    assert console.calls("ListUsers") == []
