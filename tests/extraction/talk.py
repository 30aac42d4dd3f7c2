"""Dated conversations, and the memories that came from them."""

from datetime import UTC, datetime


def day(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def say(api, session, *texts, on=None, **fields):
    """A turn for each text: the user's message and a reply. Returns the user's messages' ids."""
    ids = []
    for text in texts:
        when = {"timestamp": day(on)} if on else {}
        messages = [
            {"role": "user", "content": text, **when},
            {"role": "assistant", "content": "Noted.", **when},
        ]
        ids.append(api.PushTurn(session=session, turn={"messages": messages, **fields}).ids[0])
    return ids


def tell(api, session, session_id, on, *texts):
    """Says it in a session of that name, and extracts."""
    named = session | {"session_id": session_id}
    say(api, named, *texts, on=on)
    return api.ExtractMemories(session=named)


def memories(api, scope, **fields):
    return list(api.ListMemories(scope=scope, limit=1000, include_inactive=True, **fields).memories)


def current(api, scope):
    return sorted(memory.content for memory in memories(api, scope) if memory.active)


def as_of(api, scope, on):
    return sorted(hit.memory.content for hit in api.recall(scope, as_of=day(on), limit=100))


def history(api, scope):
    """Everything about the memories that must not depend on the order of extraction."""
    found = memories(api, scope)
    texts = {memory.id: memory.content for memory in found} | {"": None}
    return sorted(
        (
            memory.occurred_at.ToJsonString()[:10],
            memory.content,
            memory.valid_until.ToJsonString()[:10] if memory.HasField("valid_until") else None,
            [(source.session_id, source.entry_id) for source in memory.sources],
            texts[memory.supersedes_id],
            texts[memory.superseded_by_id],
        )
        for memory in found
    )


def fact(content, *source_ids, verdicts=None, **fields):
    memory = {"content": content, **fields}
    return {"memory": memory, "source_ids": source_ids, "verdicts": verdicts or {}}


def answering(*facts):
    return lambda request, context: {"facts": facts}
