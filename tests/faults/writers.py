"""Clients that write, retry, and note down exactly what was acknowledged."""

import itertools
import random
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from recalld_server.profile.hidden import sentence_id
from tests.profile.users import ALLERGY, HOME
from tests.redaction.support import WORD as SECRET
from tests.support.prompts import FORMATS

# Every text holds this word, and a word that no other text holds.
COMMON_WORD = "ledger"
USERS = ("ann", "bo")
_WORDS = "train harbour invoice garden violin deadline recipe glacier budget lantern"
_WRITES_PER_SESSION = 150
# Leaves the processor time to restart what was killed.
_PAUSE = 0.08


@dataclass(frozen=True)
class Remembered:
    content: str
    revision: int = 1
    active: bool = True


@dataclass(frozen=True)
class Appended:
    ids: list
    contents: list


@dataclass
class Ledger:
    """What one org must hold."""

    org: str
    # By user, and then by id.
    memories: dict = field(default_factory=lambda: {user: {} for user in USERS})
    # By user and session id, a list of turns.
    sessions: dict = field(default_factory=dict)
    # By user, the user's state as JSON.
    state: dict = field(default_factory=lambda: {user: {} for user in USERS})
    # Sessions and their forks, in an org of their own, with the one text that each must hold.
    redacted: list = field(default_factory=list)
    # Sessions, each of a user of its own in one more org, with the text that RedactText must leave.
    confided: list = field(default_factory=list)
    # By a text's own word, the user who wrote it.
    authors: dict = field(default_factory=dict)
    # The texts of each write whose client gave up. All of them may be there, or none.
    abandoned: list = field(default_factory=list)
    # The ids of the memories that were purged.
    purged: list = field(default_factory=list)
    acknowledged: Counter = field(default_factory=Counter)
    numbers: itertools.count = field(default_factory=itertools.count)

    def scope(self, user):
        return {"org_id": self.org, "user_id": user}

    def session(self, user, session_id):
        return {**self.scope(user), "session_id": session_id}


def own_word(content):
    return content.split()[0]


class Writer:
    """Shares its scope and its sessions with other writers, but changes only its own memories."""

    def __init__(self, ledger, client, seed, user):
        self._ledger = ledger
        self._client = client
        self._random = random.Random(seed)
        self._name = seed
        self._user = user
        self._scope = ledger.scope(user)
        self._memories = ledger.memories[user]
        self._own_ids = []
        self.session_id = None

    def step(self):
        weights = {
            self.remember: 3,
            self.replace: 2,
            self.update: 1,
            self.set_state: 1,
            self.fork_and_redact: 0.3,
            self.confide_and_take_back: 0.3,
            self.batch_remember: 2,
            self.forget: 2,
            self.push_turn: 4,
            self.ingest: 4,
            self.compact: 1,
            self.read: 2,
            self.prompt: 2,
        }
        self._random.choices(list(weights), list(weights.values()))[0]()

    def remember(self):
        memory = self._new_memory()
        fields = {"scope": self._scope, "memory": memory}
        if reply := self._write("Remember", fields, [memory]):
            assert (reply.created, reply.memory.revision) == (True, 1), reply
            self._note(reply.memory.id, memory["content"])

    def replace(self):
        if not self._own_ids:
            return
        memory = {"id": self._random.choice(self._own_ids), "content": self._text()}
        revision = self._memories[memory["id"]].revision
        condition = self._random.choice([{}, {"expected_revision": revision}])
        reply = self._write("Remember", {"scope": self._scope, "memory": memory, **condition})
        assert reply.memory.revision == revision + 1, reply
        self._memories[memory["id"]] = Remembered(memory["content"], revision + 1)

    def update(self):
        if not (active := [key for key in self._own_ids[-20:] if self._memories[key].active]):
            return
        memory = {"id": self._random.choice(active), "content": self._text()}
        revision = self._memories[memory["id"]].revision
        fields = {"scope": self._scope, "memory": memory, "update_mask": {"paths": ["content"]}}
        assert self._write("UpdateMemory", fields).memory.revision == revision + 1
        self._memories[memory["id"]] = Remembered(memory["content"], revision + 1)

    def set_state(self):
        """A late copy of an earlier request must not put its value back."""
        values = {f"{self._name}.{self._random.randrange(3)}": str(next(self._ledger.numbers))}
        update = {"user": {"set_json": values}}
        session = self._ledger.session(self._user, "")
        self._write("UpdateState", {"session": session, "state_update": update})
        self._ledger.state[self._user] |= values

    def fork_and_redact(self):
        session = self._ledger.session(self._user, self._word())
        session["org_id"] += "-redacted"
        messages = self._turn(2)
        ids = self._write("Ingest", {"session": session, "messages": messages}).ids
        self._write("UpdateSession", {"session": session, "title": "Original"})
        fork = self._write("ForkSession", {"session": session}).info.session.session_id
        reply = self._write("RedactMessages", {"session": session, "ids": ids[:1]})
        assert (reply.redacted_count, reply.copies_redacted) == (1, 1), reply
        for each in (session, session | {"session_id": fork}):
            self._ledger.redacted.append((each, messages[1]["content"]))

    def confide_and_take_back(self):
        """The removals race with the jobs that embed the messages and find the profile's lines."""
        scope = {"org_id": f"{self._ledger.org}-confided", "user_id": self._word()}
        session, text = scope | {"session_id": "s"}, f"I work at {SECRET} as a nurse."
        messages = [{"role": "user", "content": own} for own in (HOME, ALLERGY, text)]
        self._write("Ingest", {"session": session, "messages": messages})
        self._write("Remember", {"scope": scope, "memory": {"content": text}})
        self._call("AssembleContext", self._prompt_request(session))
        assert text in str(self._call("GetWindow", {"session": session}))
        hide = {"session": session, "ids": [sentence_id(ALLERGY)]}
        assert self._write("HideProfileLines", hide).hidden == 1
        self._write("RedactText", scope | {"text": SECRET})
        assert SECRET not in str(self._call("GetWindow", {"session": session}))
        self._ledger.confided.append((session, text.replace(SECRET, "***")))

    def batch_remember(self):
        memories = [self._new_memory() for _ in range(self._random.randint(2, 6))]
        fields = {"scope": self._scope, "memories": memories}
        if reply := self._write("BatchRemember", fields, memories):
            for memory, result in zip(memories, reply.results, strict=True):
                assert (result.created, result.revision) == (True, 1), reply
                self._note(result.id, memory["content"])

    def forget(self):
        if not self._own_ids:
            return
        memory_id, purge = self._random.choice(self._own_ids), self._random.random() < 0.4
        before = self._memories[memory_id]
        reply = self._write("Forget", {"scope": self._scope, "id": memory_id, "purge": purge})
        assert reply.forgotten == (purge or before.active), (memory_id, before, purge)
        if purge:
            self._own_ids.remove(memory_id)
            del self._memories[memory_id]
            self._ledger.purged.append(memory_id)
        else:
            self._memories[memory_id] = Remembered(before.content, before.revision, active=False)

    def push_turn(self):
        messages = self._turn(self._random.randint(2, 4))
        turn = {"id": self._random.choice(["", self._word()]), "messages": messages}
        if reply := self._append("PushTurn", {"turn": turn}, messages):
            assert reply.created, reply

    def ingest(self, count=0):
        """A write of a given size is never abandoned."""
        messages = self._turn(count or self._random.randint(1, 4))
        self._append("Ingest", {"messages": messages}, messages, may_give_up=not count)

    def compact(self):
        policy = {"threshold": 6, "fresh_tail": 2, "leaf_chunk": 4, "max_passes": 3}
        self._write("Compact", {"session": self._session(), "policy": policy})

    def read(self):
        """Either server sees an acknowledged write at once."""
        self._call("AssembleContext", {"session": self._session(), "max_tokens": 500})
        for memory_id in self._own_ids[-1:]:
            memory = self._memories[memory_id]
            query = {"query": own_word(memory.content), "mode": "RECALL_MODE_KEYWORD"}
            batches = self._call("Recall", {"scope": self._scope, **query})
            found = [hit.memory.id for batch in batches for hit in batch.hits]
            assert found == [memory_id] * memory.active, (memory, found)

    def prompt(self):
        """The user's other writer appends to the session and moves its window meanwhile."""
        session = self._session()
        if not (turns := self._ledger.sessions.get((self._user, session["session_id"]))):
            return
        newest = max(turn.ids[-1] for turn in turns)
        reply = self._call("AssembleContext", self._prompt_request(session))
        last = reply.history[-1]
        assert last.id >= newest and last.content in reply.prompt_json, (newest, reply)
        for shown in (reply.prompt_json, str(self._call("GetWindow", {"session": session}))):
            words = re.findall(rf"(k\d+x) {COMMON_WORD}", shown)
            assert {self._ledger.authors[word] for word in words} == {self._user}, shown

    def _prompt_request(self, session):
        """Mostly in one format, so that a window is extended as well as rebuilt."""
        shape = self._random.choice([*FORMATS, *["chat"] * 20])
        return {"session": session, "max_tokens": 1000, "format": FORMATS[shape]}

    def _append(self, name, fields, messages, may_give_up=True):
        session = self._session()
        reply = self._write(name, {"session": session, **fields}, may_give_up and messages)
        if reply:
            turn = Appended(list(reply.ids), [message["content"] for message in messages])
            self._ledger.sessions.setdefault((self._user, session["session_id"]), []).append(turn)
        return reply

    def _write(self, name, fields, abandonable=()):
        """The acknowledgement, or None if the client gave up."""
        chance, client = self._random.random, self._client
        fields = {**fields, "request_id": self._word()}
        # A client that hangs up early leaves its request racing with the retry.
        deadline = self._random.uniform(0.002, 0.02) if chance() < 0.1 else None
        reply = client.attempt(self._random.choice(client.apis), name, fields, deadline)
        if reply is None and abandonable and chance() < 0.2:
            self._ledger.abandoned.append([item["content"] for item in abandonable])
            return None
        reply = self._call(name, fields) if reply is None else reply
        if chance() < 0.1:
            # RedactText commits as it goes, so racing copies each report a part of the places.
            is_same = self._call(name, fields) == reply
            assert is_same or name == "RedactText", f"a repeated {name} gave another result"
        self._ledger.acknowledged[name] += 1
        return reply

    def _call(self, name, fields):
        return self._client.insist(name, fields, self._random.choice)

    def _session(self):
        current = sum(self._ledger.acknowledged.copy().values()) // _WRITES_PER_SESSION
        return self._ledger.session(self._user, self.session_id or f"s{current}")

    def _note(self, memory_id, content):
        self._own_ids.append(memory_id)
        self._memories[memory_id] = Remembered(content)

    def _new_memory(self):
        return {"id": self._random.choice(["", self._word()]), "content": self._text()}

    def _turn(self, count):
        roles = ["user", *["assistant"] * (count - 1)]
        return [{"role": role, "content": self._text()} for role in roles]

    def _word(self):
        return f"k{next(self._ledger.numbers)}x"

    def _text(self):
        self._ledger.authors[word := self._word()] = self._user
        return " ".join([word, COMMON_WORD, *self._random.sample(_WORDS.split(), 4)])


def write_some(ledger, client, seed, steps):
    for user in USERS:
        writer = Writer(ledger, client, f"{seed}-{user}", user)
        writer.ingest(12)
        writer.batch_remember()
        writer.update()
        writer.set_state()
        writer.fork_and_redact()
        writer.confide_and_take_back()
        writer.prompt()
        for _ in range(steps):
            writer.step()
        writer.compact()


class Crowd:
    """Two writers for each user, each in a thread, until the block ends."""

    def __init__(self, ledger, client, seed):
        self._writers = [
            Writer(ledger, client, f"{seed}-{place}", user) for place, user in enumerate(USERS * 2)
        ]
        self._stopping = threading.Event()

    def __enter__(self):
        self._threads = ThreadPoolExecutor(len(self._writers))
        self._runs = [self._threads.submit(self._run, writer) for writer in self._writers]
        return self

    def __exit__(self, failure, *_):
        self._stopping.set()
        self._threads.shutdown(wait=not failure)
        if not failure:
            self.raise_failures()

    def raise_failures(self):
        for run in self._runs:
            if run.done():
                run.result()

    def _run(self, writer):
        while not self._stopping.wait(_PAUSE):
            writer.step()
