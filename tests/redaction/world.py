"""Random writes and removals, made both in a model and through two replicas.

Every text holds a word that no other has, and may hold a secret that recurs in several spellings.
"""

import json
import random
import re
from collections import Counter
from dataclasses import dataclass, field

from tests.redaction.support import POLICY
from tests.sessions.talk import compact, ingest, payload, result, user
from tests.transfer.data import export, send

USERS, APPS, NAMES = ("ann", "bob"), ("desk", "shop"), ("a", "b", "c")
FORMATS = ("CONTEXT_FORMAT_ANTHROPIC", "CONTEXT_FORMAT_OPENAI_CHAT", "CONTEXT_FORMAT_GEMINI")
QUESTION = "What did I say that my word is?"
# Under the server's threshold, so that nothing is compacted or extracted in the background.
_MOST_MESSAGES = 18
_WORD = re.compile("zq[b-dg-hj-np]{8}")


def words_in(text):
    return set(_WORD.findall(re.sub("[ -]", "", text.lower())))


@dataclass(eq=False)
class Text:
    """Copies of a message share one."""

    value: str
    redacted: bool = False


@dataclass
class Chat:
    session: dict
    messages: dict = field(default_factory=dict)
    # Popped and cleared messages, by id. Their copies and memories may remain.
    gone: dict = field(default_factory=dict)
    title: Text = field(default_factory=lambda: Text(""))
    state: Text = field(default_factory=lambda: Text(""))
    # What the receipts of request ids may hold.
    popped: list = field(default_factory=list)
    titles: list = field(default_factory=list)


@dataclass
class Note:
    """A memory. An extracted one has the `source` that it came from."""

    revisions: list
    source: Text | None = None


@dataclass
class Person:
    scope: dict
    chats: dict = field(default_factory=dict)
    notes: dict = field(default_factory=dict)

    def texts(self, receipts=True):
        for chat in self.chats.values():
            yield from (*chat.messages.values(), chat.title, chat.state)
            yield from (*chat.popped, *chat.titles) if receipts else ()
        for note in self.notes.values():
            yield from note.revisions

    def words(self, receipts=True):
        return words_in("\n".join(text.value for text in self.texts(receipts)))

    def redact(self, message):
        message.value, message.redacted = "", True
        self.notes = {name: own for name, own in self.notes.items() if own.source is not message}


class World:
    def __init__(self, seed, apis, org):
        self.chance, self.apis, self.org = random.Random(seed), apis, org
        self.people = [Person({"org_id": org, "user_id": name}) for name in USERS]
        self.all_words, self.done = set(), Counter()
        self._secrets = [self._word() for _ in range(3)]

    @property
    def api(self):
        return self.chance.choice(self.apis)

    def step(self):
        """Returns the person if something of theirs may have been removed or moved."""
        writes = {self.talk: 9, self.fork: 4, self.describe: 2, self.remember: 3}
        writes |= {self.extract: 5, self.prompt: 3, self.summarize: 2}
        removals = {self.pop: 1, self.clear: 1, self.delete: 1.5, self.expire: 1, self.forget: 1.5}
        removals |= {self.redact_message: 2, self.redact_text: 2, self.erase: 0.3, self.move: 1}
        removals |= {self.import_earlier: 1.5, self.redact_elsewhere: 1}
        weights, person = writes | removals, self.chance.choice(self.people)
        (action,) = self.chance.choices(list(weights), list(weights.values()))
        chats = [chat for chat in person.chats.values() if chat.messages]
        chat = self.chance.choice(chats) if chats else None
        action = action if chat else self.talk
        print(action.__name__, person.scope["user_id"], chat and chat.session["session_id"])
        self.done[action.__name__] += 1
        action(person, chat)
        return person if action in removals else None

    def _word(self):
        self.all_words.add(word := "zq" + "".join(self.chance.choices("bcdghjklmnp", k=8)))
        return word

    def _text(self):
        word = self.chance.choice(self._secrets)
        spellings = [word, word.upper(), f"{word[:4]} {word[4:7]}-{word[7:]}", "none", "none"]
        return Text(f"My word is {self._word()} and my key is {self.chance.choice(spellings)}.")

    def talk(self, person, _):
        app, name = self.chance.choice(APPS), self.chance.choice(NAMES)
        new = app, name, Chat(person.scope | {"app_name": app, "session_id": name})
        forks = [(*names, chat) for names, chat in person.chats.items() if names[1] not in NAMES]
        app, name, chat = self.chance.choice([new, new, *forks[-2:]])
        chat = person.chats.setdefault((app, name), chat)
        if len(chat.messages) > _MOST_MESSAGES:
            return
        asked, thought, found = texts = [self._text() for _ in range(3)]
        call = f"c{len(self.all_words)}"
        blocks = [
            {"type": "thinking", "thinking": thought.value, "signature": call},
            {"type": "tool_use", "id": call, "name": "look", "input": {"for": thought.value}},
        ]
        answers = self.chance.choice(
            [
                [payload(role="assistant", content=blocks), result("anthropic", call, found.value)],
                [payload(role="assistant", content=thought.value), user(found.value)],
            ]
        )
        ids = ingest(self.api, chat.session, [user(asked.value), *answers])
        chat.messages |= zip(ids, texts, strict=True)

    def fork(self, person, chat):
        through, name = self.chance.choice(list(chat.messages)), f"fork{self.done.total()}"
        asked = {"through_id": through, "new_session_id": name, "request_id": name}
        info = self.api.ForkSession(session=chat.session, **asked).info
        copies = {n: own for n, own in chat.messages.items() if n <= info.forked_from.through_id}
        fork = Chat(chat.session | {"session_id": name}, copies)
        fork.title, fork.state = Text(chat.title.value), Text(chat.state.value)
        fork.titles.append(fork.title)
        person.chats[chat.session["app_name"], name] = fork

    def describe(self, _, chat):
        chat.title, chat.state = self._text(), self._text()
        chat.titles.append(chat.title)
        details = {"title": chat.title.value, "metadata": {"about": chat.title.value}}
        self.api.UpdateSession(session=chat.session, **details, request_id=str(self.done.total()))
        values = {"set_json": {"note": json.dumps(chat.state.value)}}
        self.api.UpdateState(session=chat.session, state_update={"session": values})

    def remember(self, person, _):
        name, text = self.chance.choice(NAMES), self._text()
        self.api.Remember(scope=person.scope, memory={"id": name, "content": text.value})
        person.notes.setdefault(name, Note([])).revisions.append(text)

    def extract(self, person, chat):
        for memory in self.api.ExtractMemories(session=chat.session).created:
            source = chat.messages[memory.sources[0].entry_id]
            person.notes[memory.id] = Note([Text(memory.content)], source)
            self.done["extracted"] += 1

    def prompt(self, person, chat):
        asked = {
            "format": self.chance.choice(FORMATS),
            "max_tokens": self.chance.choice([500, 4000]),
        }
        reply = self.api.AssembleContext(session=chat.session, query=QUESTION, **asked)
        assert words_in(str(reply)) <= person.words(receipts=False)

    def summarize(self, _, chat):
        compact(self.api, chat.session, **POLICY)

    def pop(self, _, chat):
        popped = self.api.PopMessage(session=chat.session, request_id=str(self.done.total()))
        chat.gone[popped.message.id] = message = chat.messages.pop(max(chat.messages))
        chat.popped.append(message)

    def clear(self, _, chat):
        self.api.Clear(session=chat.session)
        chat.gone, chat.messages, chat.popped = chat.gone | chat.messages, {}, []

    def delete(self, person, chat):
        self.api.Clear(session=chat.session, delete_session=True)
        del person.chats[chat.session["app_name"], chat.session["session_id"]]

    def expire(self, person, chat):
        self.api.UpdateSession(session=chat.session, ttl={"nanos": 1000})
        del person.chats[chat.session["app_name"], chat.session["session_id"]]

    def forget(self, person, _):
        if person.notes:
            note = person.notes.pop(name := self.chance.choice(list(person.notes)))
            redacts = bool(note.source) and self.chance.random() < 0.8
            self.api.Forget(scope=person.scope, id=name, purge=True, redact_sources=redacts)
            if redacts:
                person.redact(note.source)

    def redact_message(self, person, chat, org=None, *, stored=False):
        # An export leaves out an emptied session, so after a move its uncited ids are given again.
        named = chat.messages if stored else chat.messages | chat.gone | chat.messages
        cited = [n for n in named if any(own.source is named[n] for own in person.notes.values())]
        entry_id = self.chance.choice([*named, *cited * 3])
        self.api.RedactMessages(session=chat.session | {"org_id": org or self.org}, ids=[entry_id])
        person.redact(named[entry_id])

    def redact_text(self, person, _):
        word = self.chance.choice([*self._secrets, self.chance.choice(sorted(self.all_words))])
        places = self.api.RedactText(**person.scope, text=word.title()).places
        assert places or word not in person.words(receipts=False)
        for text in person.texts():
            text.value = re.sub("(?i)" + "[ -]?".join(word), "[redacted]", text.value)
        self._secrets = [self._word() if own == word else own for own in self._secrets]

    def erase(self, person, _):
        self.api.Erase(**person.scope)
        person.chats, person.notes = {}, {}

    def _export(self, person, org=None):
        return export(self.api, org or self.org, person.scope["user_id"])

    def move(self, person, _):
        records = self._export(person)
        self.api.Erase(**person.scope)
        send(self.api, self.org, records)
        for chat in person.chats.values():
            chat.popped, chat.titles = [], []

    def import_earlier(self, person, chat):
        records = self._export(person)
        if self.chance.random() < 0.5:
            self.redact_text(person, chat)
        else:
            self.redact_message(person, chat)
            if self.chance.random() < 0.5:
                self.api.Clear(session=chat.session, delete_session=True)
                chat.popped, chat.titles = [], []
        send(self.api, self.org, records)

    def redact_elsewhere(self, person, chat):
        """In a copy of the user, whose export is then imported here."""
        other = f"{self.org}-copy"
        send(self.api, other, self._export(person))
        self.redact_message(person, chat, other, stored=True)
        for own in person.chats.values():
            if own is not chat and self.chance.random() < 0.5:
                self.api.Clear(session=own.session | {"org_id": other}, delete_session=True)
        send(self.api, self.org, self._export(person, other))
        self.api.Erase(org_id=other, whole_org=True)
