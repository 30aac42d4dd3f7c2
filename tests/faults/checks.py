"""Compares what an org holds with its ledger."""

import random
from collections import Counter

from tests.faults.writers import COMMON_WORD, SECRET, Remembered, own_word
from tests.profile.users import ALLERGY, HOME
from tests.redaction.support import traces
from tests.support.databases import sql
from tests.support.fake_openai import ERROR_TEXT

_SEARCHED = 8
_IN_SESSION = "t.org_id = s.org_id AND t.scope_id = s.scope_id AND t.key >> 32 = s.base >> 32"
_ACTIVE = "CASE WHEN depth = 0 THEN key > base + compacted_id ELSE parent_key IS NULL END"

# Each finds the rows that break a rule.
_RULES = {
    "a scope's size disagrees with its rows": """
        SELECT id FROM scopes s WHERE org_id = %(org)s AND size <>
        (SELECT count(*) FROM memories WHERE org_id = s.org_id AND scope_id = s.id AND active) +
        (SELECT count(*) FROM entries WHERE org_id = s.org_id AND scope_id = s.id)""",
    "a row is newer than its scope's version": """
        SELECT id FROM scopes s WHERE org_id = %(org)s AND version < greatest(
        (SELECT max(version) FROM memories WHERE org_id = s.org_id AND scope_id = s.id),
        (SELECT max(version) FROM entries WHERE org_id = s.org_id AND scope_id = s.id))""",
    "a session's counters disagree with its rows": f"""
        SELECT id FROM sessions s WHERE org_id = %(org)s AND (
            turn_count <> (SELECT count(*) FROM turns t WHERE {_IN_SESSION})
            OR (message_count, summary_count, active_entries, active_tokens, true) <> (
                SELECT count(*) FILTER (WHERE depth = 0), count(*) FILTER (WHERE depth > 0),
                    count(*) FILTER (WHERE {_ACTIVE}),
                    coalesce(sum(tokens) FILTER (WHERE {_ACTIVE}), 0),
                    coalesce(max(key & {2**31 - 1}), 0) <= last_id
                FROM entries t WHERE {_IN_SESSION}))""",
    "a turn has no message": """
        SELECT id FROM turns t WHERE org_id = %(org)s AND NOT EXISTS (SELECT FROM entries
        WHERE org_id = t.org_id AND scope_id = t.scope_id AND key = t.first_key)""",
    "a memory's history disagrees with its revision": """
        SELECT id FROM memories m WHERE org_id = %(org)s AND revision <> 1 + (SELECT count(*)
        FROM memory_revisions WHERE org_id = m.org_id AND scope_id = m.scope_id AND key = m.key)""",
    "a row lacks a unit vector from the current embedder": """
        SELECT key FROM embedder, (
            SELECT key, embedding, embedder_epoch FROM memories WHERE org_id = %(org)s UNION ALL
            SELECT key, embedding, embedder_epoch FROM entries WHERE org_id = %(org)s) t
        WHERE (embedder_epoch = epoch AND vector_dims(embedding) = dimensions
            AND abs(vector_norm(embedding) - 1) < 0.001) IS NOT TRUE""",
}


def audit(ledger, clients, database_url):
    """Every discrepancy, in words. Each client must reach one server."""
    problems = [problem for client in clients for problem in _Audit(ledger, client).run()]
    for rule, statement in _RULES.items():
        if rows := sql(database_url, statement, {"org": ledger.org}):
            problems.append(f"{rule}: {rows[:3]}")
    for org in {session["org_id"] for session, _ in ledger.confided}:
        problems += [f"redacted text: in {table}" for table in traces(database_url, org, SECRET)]
    return problems


def stored_turns(client, session):
    turns = []
    for batch in client.insist("Hydrate", {"session": session}):
        for turn in batch.turns:
            if not turn.continued:
                turns.append([])
            turns[-1] += [(message.id, message.content) for message in turn.messages]
    return turns


class _Audit:
    def __init__(self, ledger, client):
        self._ledger = ledger
        self._client = client
        self._random = random.Random(0)
        self._texts = Counter()
        self._acknowledged = set()
        self._stored = Counter()

    def run(self):
        for user in self._ledger.memories:
            yield from self._memories(user)
            yield from self._sessions(user)
            state = self._client.insist("GetState", {"session": self._ledger.session(user, "")})
            if dict(state.user_json) != self._ledger.state[user]:
                yield f"state: {self._ledger.state[user]} is {state.user_json}"
        for session, remaining in self._ledger.redacted:
            texts = [text for turn in stored_turns(self._client, session) for _, text in turn]
            if [text for text in texts if COMMON_WORD in text] != [remaining]:
                yield f"redaction: {session} holds {texts}"
        for session, remaining in self._ledger.confided:
            yield from self._confided(session, remaining)
        usage = self._client.insist("GetUsage", {"org_id": self._ledger.org}).stored
        if any(getattr(usage, name) != count for name, count in self._stored.items()):
            yield f"usage: {self._stored} is {usage}"
        yield from (f"doubled: {text}" for text, count in self._texts.items() if count > 1)
        for texts in self._ledger.abandoned:
            if len({text in self._texts for text in texts}) > 1:
                yield f"partial: the unacknowledged write of {texts}"
        written = self._acknowledged.union(*self._ledger.abandoned)
        yield from (f"unexpected: {text}" for text in self._texts.keys() - written)

    def _confided(self, session, remaining):
        scope = {name: session[name] for name in ("org_id", "user_id")}
        texts = [text for turn in stored_turns(self._client, session) for _, text in turn]
        texts += [m.content for m in self._pages("ListMemories", "memories", {"scope": scope})]
        if texts != [HOME, ALLERGY, remaining, remaining]:
            yield f"redaction: {session} holds {texts}"
        # It runs only the jobs that are queued, so the line of a job that was lost stays missing.
        self._client.insist("Flush", {"session": session})
        lines = {line.text for line in self._pages("GetProfile", "lines", {"session": session})}
        if lines - {remaining} != {HOME}:
            yield f"profile: {session} has {lines}"
        actions = Counter(event.action for event in self._stream("WatchEvents", "events", scope))
        if actions["profile.hidden"] != 1 or not actions["text.redacted"]:
            yield f"events: {session} has {actions}"

    def _memories(self, user):
        scope = {"scope": self._ledger.scope(user)}
        listed = self._pages("ListMemories", "memories", {**scope, "include_inactive": True})
        stored = {m.id: Remembered(m.content, m.revision, m.active) for m in listed}
        self._texts.update(memory.content for memory in listed)
        for memory_id, expected in self._ledger.memories[user].items():
            self._acknowledged.add(expected.content)
            if memory_id not in stored:
                yield f"lost: {expected}"
            elif stored[memory_id] != expected:
                yield f"changed: {expected} is {stored[memory_id]}"
        active = [memory.content for memory in listed if memory.active]
        self._stored["memories"] += len(active)
        if (count := self._client.insist("CountActive", scope).count) != len(active):
            yield f"CountActive gives {count} for {len(active)} memories"
        yield from self._search("Recall", "memory", scope, active)

    def _sessions(self, user):
        everywhere = {"session": self._ledger.session(user, "")}
        self._client.insist("Flush", everywhere)
        listed = self._pages("ListSessions", "sessions", everywhere)
        names = {info.session.session_id for info in listed}
        names |= {name for owner, name in self._ledger.sessions if owner == user}
        texts = []
        for name in sorted(names):
            session = self._ledger.session(user, name)
            turns = stored_turns(self._client, session)
            messages = [message for turn in turns for message in turn]
            texts += [content for _, content in messages]
            yield from self._turns(self._ledger.sessions.get((user, name), []), turns)
            yield from self._context(session, messages)
        self._texts.update(texts)
        self._stored.update(sessions=len(listed), messages=len(texts))
        only_messages = {"filter": {"kind": "ENTRY_KIND_MESSAGE"}}
        yield from self._search("Search", "entry", everywhere | only_messages, texts)

    def _turns(self, appends, turns):
        turn_of = {message: turn for turn in turns for message in turn}
        for append in appends:
            self._acknowledged.update(append.contents)
            expected = list(zip(append.ids, append.contents, strict=True))
            found = [turn_of[message] for message in expected if message in turn_of]
            if not found:
                yield f"lost: {expected}"
            elif found[0] != expected:
                yield f"partial: {expected} is {found[0]}"

    def _context(self, session, messages):
        fields = {"session": session, "max_tokens": 2**31 - 1}
        expanded = []
        for entry in self._stream("GetContextEntries", "entries", fields):
            if ERROR_TEXT in entry.content:
                yield f"a provider's error is stored as summary {entry.id} of {session}"
            whole = {"session": session, "id": entry.id, "recursive": True}
            expanded += self._stream("Expand", "entries", whole) if entry.depth else [entry]
        if [(entry.id, entry.content) for entry in expanded] != messages:
            yield f"the context of {session} does not expand to its messages"

    def _search(self, name, part, where, texts):
        keyword = {**where, "mode": "RECALL_MODE_KEYWORD", "limit": 1}
        total = self._client.insist(name, {**keyword, "query": COMMON_WORD})[0].total
        if total != len(texts):
            yield f"not found: {name} counts {total} of {len(texts)} texts"
        for text in self._random.sample(texts, min(len(texts), _SEARCHED)):
            semantic = {**keyword, "mode": "RECALL_MODE_SEMANTIC", "query": text}
            for fields in (keyword | {"query": own_word(text)}, semantic):
                hits = self._stream(name, "hits", fields)
                if [getattr(hit, part).content for hit in hits] != [text]:
                    yield f"not found: {text} by {name} in {fields['mode']}"

    def _stream(self, name, part, fields):
        batches = self._client.insist(name, fields)
        return [item for batch in batches for item in getattr(batch, part)]

    def _pages(self, name, part, fields):
        items, cursor = [], ""
        while True:
            page = self._client.insist(name, {**fields, "limit": 1000, "cursor": cursor})
            items += getattr(page, part)
            if not (cursor := page.next_cursor):
                return items
