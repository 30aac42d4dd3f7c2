"""Conversations to store, and ways to read them back."""

import json
import re
from functools import cache

from recalld_server.providers.tokens import find_tokenizer, load_token_counter
from tests.support.databases import sql

GPT2 = "openai-community/gpt2"
MIB = 1024 * 1024
PROVIDERS = ("chat", "responses", "anthropic", "gemini")
FOLD_ALL = {"threshold": 0, "fresh_tail": 0}


@cache
def gpt2():
    return load_token_counter(find_tokenizer(GPT2))


def user(content, **fields):
    return {"role": "user", "content": content, **fields}


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def payload(**message):
    return {"payload_json": json.dumps(message)}


def chat(count, start=0):
    """A user and an assistant by turns. No two messages share a sentence."""
    return [
        (assistant if n % 2 else user)(f"Parcel {n} weighs {n + 7} kilos. Dock {n} is full today.")
        for n in range(start, start + count)
    ]


def calls(provider, *ids):
    """The messages in which the model makes these calls at once."""
    if provider == "responses":
        return [payload(type="function_call", call_id=i, name=i, arguments="{}") for i in ids]
    if provider == "anthropic":
        blocks = [{"type": "tool_use", "id": i, "name": i, "input": {}} for i in ids]
        return [payload(role="assistant", content=blocks)]
    if provider == "gemini":
        parts = [{"functionCall": {"name": i, "args": {}}} for i in ids]
        return [payload(role="model", parts=parts)]
    made = [{"id": i, "type": "function", "function": {"name": i, "arguments": "{}"}} for i in ids]
    return [payload(role="assistant", content=None, tool_calls=made)]


def result(provider, call_id, text):
    if provider == "responses":
        return payload(type="function_call_output", call_id=call_id, output=text)
    if provider == "anthropic":
        block = {"type": "tool_result", "tool_use_id": call_id, "content": text}
        return payload(role="user", content=[block])
    if provider == "gemini":
        response = {"name": call_id, "response": {"output": text}}
        return payload(role="user", parts=[{"functionResponse": response}])
    return payload(role="tool", tool_call_id=call_id, content=text)


def ingest(api, session, messages):
    """The ids, however many batches it takes."""
    batches = (messages[at : at + 1000] for at in range(0, len(messages), 1000))
    return [i for batch in batches for i in api.Ingest(session=session, messages=batch).ids]


def push(api, session, *messages, **turn):
    return api.PushTurn(session=session, turn={"messages": messages, **turn})


def compact(api, session, **policy):
    return api.Compact(session=session, policy=policy).stats


def turns(api, session, **fields):
    return [turn for batch in api.Hydrate(session=session, **fields) for turn in batch.turns]


def ids(entries):
    return [entry.id for entry in entries]


def contents(entries):
    return [entry.content for entry in entries]


def heading_ids(text):
    return [int(found) for found in re.findall(r"^## .* \[(\d+)\]$", text, re.MULTILINE)]


def unfold(api, session, entries):
    """The messages under the entries, and every summary met on the way down."""
    messages, summaries = [], []
    for entry in entries:
        if not entry.depth:
            messages.append(entry)
            continue
        sources = api.expand(session, entry.id)
        assert ids(sources) == entry.summary.source_ids
        assert {source.depth for source in sources} == {entry.depth - 1}
        below, deeper = unfold(api, session, sources)
        messages += below
        summaries += [entry, *deeper]
    return messages, summaries


def assert_lossless(api, session):
    """The active context stands for each message once, and no summary lies outside it."""
    active = api.context_entries(session)
    messages, summaries = unfold(api, session, active)
    assert messages == api.messages(session)
    stats = api.GetStats(session=session)
    assert (stats.message_count, stats.summary_count) == (len(messages), len(summaries))
    assert stats.active_entries == len(active)
    assert stats.active_tokens == sum(entry.token_count for entry in active)
    return active


def named(session, session_id):
    return session | {"session_id": session_id}


def listed(api, session, **fields):
    """The ids of the user's sessions in the app, from every page."""
    found, cursor = [], ""
    while True:
        page = api.ListSessions(session=named(session, ""), cursor=cursor, **fields)
        found += [info.session.session_id for info in page.sessions]
        if not (cursor := page.next_cursor):
            return found


def pass_time(url, org, seconds):
    """Moves the org's sessions back in time, and changes nothing that a cache would notice."""
    sql(
        url,
        "UPDATE sessions SET (created_at, updated_at, earliest_expiry) = ROW("
        + ", ".join(
            f"(({column} AT TIME ZONE 'UTC') - %(span)s::interval) AT TIME ZONE 'UTC'"
            for column in ("created_at", "updated_at", "earliest_expiry")
        )
        + ") WHERE org_id = %(org)s",
        {"span": f"{seconds} seconds", "org": org},
    )


def state_of(api, session):
    reply = api.GetState(session=session)
    return {field.name.removesuffix("_json"): dict(values) for field, values in reply.ListFields()}


def setting(**states):
    """A `state_update` that sets values in the named states."""
    return {name: {"set_json": values} for name, values in states.items()}
