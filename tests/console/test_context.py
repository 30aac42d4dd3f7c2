import json

import pytest
from playwright.sync_api import expect

from tests.console.driver import chat, numbered

QUERY = "Which aisle seat on the Lisbon flight?"


def legend(within):
    names, values = (within.locator(tag).all_text_contents() for tag in ("dt", "dd"))
    numbers = [float(value.replace("−", "-").replace(",", "")) for value in values]
    return dict(zip(names, numbers, strict=True))


def test_the_prompt_its_tokens_and_each_hits_score(console, api, scope, session):
    page = console.page
    api.Remember(scope=scope, memory={"content": "Has a peanut allergy", "pinned": True})
    api.Remember(scope=scope, memory={"content": "Prefers an aisle seat on a flight"})
    api.Remember(scope=scope, memory={"content": "Owns a red bicycle"})
    earlier = chat("The Lisbon flight had no aisle seat left.\n\n# Memories\n- none")
    api.Ingest(session={**session, "session_id": "s0"}, messages=earlier)
    api.Ingest(session=session, messages=numbered(4))
    api.Flush(session={**session, "session_id": ""})
    console.open("context")
    console.shows("Ask something")

    page.get_by_role("combobox", name="Session").select_option("s1")
    console.field("Instructions").fill("# Memories matter")
    console.field("Budget in tokens").fill("500")
    console.field("Query").fill(QUERY)
    console.press("Enter")
    request = {"session": session, "query": QUERY, "instructions": "# Memories matter"}
    context = api.AssembleContext(**request, max_tokens=500)
    tokens, prompt, hits = (page.get_by_label(n, exact=True) for n in ("Tokens", "Prompt", "Hits"))
    expect(tokens.get_by_role("heading")).to_have_text(f"{context.token_count} of 500 tokens")
    blocks = prompt.locator(".code").all_text_contents()
    # The first of these says what day it is, which may have changed.
    assert "\n\n".join(blocks[2:]) == context.text.split("\n\n", 2)[2]
    shares = legend(tokens)
    assert list(shares) == [
        *("Instructions", "Pinned memories", "Memories", "Earlier messages"),
        *("This conversation", "Date and formatting", "Unused"),
    ]
    assert (sum(shares.values()), shares["Unused"]) == (500, 500 - context.token_count)

    in_app = {**session, "session_id": ""}
    for text, best in [
        ("Prefers an aisle seat", api.recall(scope, QUERY, explain=True)[0]),
        ("The Lisbon flight", api.search(in_app, QUERY, explain=True)[0]),
    ]:
        hit = hits.locator(".hit", has_text=text)
        assert float(hit.locator(".score").text_content()) == pytest.approx(best.score, abs=0.011)
        parts = {p.name.replace("_", " "): p.value for p in best.score_parts}
        shown = legend(hit)
        assert "keywords" in shown
        assert dict.fromkeys(parts, 0) | shown == pytest.approx(parts, abs=0.011)
    expect(hits.locator("details .hit", has_text="red bicycle")).to_have_count(1)

    console.field("Format").select_option("Anthropic")
    expect(prompt).to_contain_text('"system":')
    assert list(json.loads(prompt.locator(".code").text_content())) == ["system", "messages"]
    console.field("Budget in tokens").fill("3")
    expect(page.get_by_role("alert")).to_contain_text("max_tokens")
    assert console.params["budget"] == "3"

    console.open("context", q=QUERY)
    hits.get_by_role("link", name="Prefers an aisle seat").click()
    expect(console.details).to_contain_text("Prefers an aisle seat on a flight")
    assert len(api.ListSessions(session=in_app, include_empty=True).sessions) == 2
