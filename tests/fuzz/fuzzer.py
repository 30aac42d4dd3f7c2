"""Sends generated requests to orgs that hold data, and judges each answer."""

import random
from collections import Counter

import grpc
from google.protobuf.message import EncodeError

from recalld.v1.export_pb2 import Record, RecordCounts
from recalld_server.admin.export import count_record
from recalld_server.events.pages import make_cursor
from recalld_server.memories.update_mask import SETTABLE
from recalld_server.profile.hidden import sentence_id
from tests.fuzz import values, wire
from tests.fuzz.generator import Generator, forged_cursor
from tests.profile.users import ALLERGY, HOME, JOB
from tests.support.api import METHODS, detail, request_type

_HANG_SECONDS = 120
_REQUESTS_PER_ORG = 500
_REFUSALS = {
    *("INVALID_ARGUMENT", "NOT_FOUND", "ALREADY_EXISTS", "ABORTED", "RESOURCE_EXHAUSTED"),
    *("FAILED_PRECONDITION",),
}
# The rest have 3. Those that empty an org are rare, so that the others have data to work on.
_WEIGHTS = {
    **dict.fromkeys(["Erase", "Clear", "Export", "GetServerInfo", "GetSummarizerInfo"], 1),
    **dict.fromkeys(["Remember", "Recall", "Search", "AssembleContext", "Ingest"], 8),
    **dict.fromkeys(["PushTurn", "Expand", "GetImage", "GetHistory", "ListMemories"], 5),
}
_WILDNESS = [0, 0.03, 0.03, 0.1, 0.1, 0.3, 0.8]


class Fuzzer:
    """Each request goes to one of `apis`, which share a database."""

    def __init__(self, seed, apis):
        self.outcomes = Counter()
        self.failures = {}
        self.stopping = False
        self._seed = seed
        self._apis = apis
        self._chance = random.Random(seed)
        self._generator = Generator(self._chance)
        self._export = []
        self._next_page = None

    def run(self, count):
        names = sorted(METHODS)
        weights = [_WEIGHTS.get(name, 3) for name in names]
        for number in range(count):
            if self.stopping:
                return
            if number % _REQUESTS_PER_ORG == 0:
                print(f"seed {self._seed}: {number} sent, {list(self.failures)}", flush=True)
                self._stock(f"fuzz-{self._seed}-{number}")
            self._generator.wildness = self._chance.choice(_WILDNESS)
            self._generator.fullness = self._chance.choice([0.1, 0.25, 0.25, 0.6])
            name, requests = self._next_page or (self._chance.choices(names, weights)[0], None)
            self._next_page = None
            if requests is None:
                requests = self._import(number) if name == "Import" else [self._request(name)]
            self._send(number, name, requests)

    def _send(self, number, name, requests):
        api = self._chance.choice(self._apis)
        sent = [self._encode(request) for request in requests]
        try:
            if name == "WatchEvents":
                reply = next(api.start(name, sent[0], _HANG_SECONDS))  # A follower never ends.
            else:
                reply = api.call(name, iter(sent) if name == "Import" else sent[0], _HANG_SECONDS)
        except grpc.RpcError as error:
            code, info = error.code().name, detail(error)
            self.outcomes[name, code] += 1
            if code not in _REFUSALS or info is None:
                example = f"seed {self._seed}, request {number}: {b''.join(sent)[:1500]}"
                self.failures.setdefault(f"{name} gave {code}: {error.details()}", example)
        else:
            self.outcomes[name, "OK"] += 1
            self._learn(name, requests, reply)

    def _request(self, name):
        chance, request = self._chance, request_type(name)()
        fields = self._generator.fill(request).DESCRIPTOR.fields_by_name
        if name == "ListSessions" or (name in ("Search", "Flush") and chance.random() < 0.5):
            request.session.session_id = chance.choice([""] * 9 + ["s1"])
        if name == "UpdateMemory" and chance.random() < 0.9:
            request.update_mask.paths[:] = chance.sample([*SETTABLE, "*"], chance.randint(1, 4))
        if name == "Export" and chance.random() < 0.5:
            request.user_id, request.whole_org = "", True
        if name == "WatchEvents" and chance.random() < 0.7:
            forged = make_cursor(request.org_id, chance.choice([0, 1, 2**51, 2**63 - 1, 2**63]))
            request.cursor = chance.choice(["", "now", forged])
            request.action = chance.choice(["", "*", "memory.*", "[", "*" * 250 + "x"])
        elif "limit" in fields and "cursor" in fields and chance.random() < 0.35:
            request.cursor = forged_cursor(chance, request)
        return request

    def _import(self, number):
        """A real export with a few faults, into a new org or over its own data."""
        chance, known = self._chance, self._generator.known
        records = [Record.FromString(data) for data in self._export]
        for _ in range(chance.choice([0, 1, 1, 1, 2, 5])):
            at, other, roll = *chance.choices(range(len(records)), k=2), chance.random()
            if roll < 0.7:
                self._generator.mutate(records[at])
            elif roll < 0.8:
                del records[at]
            elif roll < 0.9:
                records.insert(chance.choice([at, other]), records[at])
            else:
                records.insert(at, self._generator.fill(Record()))
        if chance.random() < 0.9:
            counts = RecordCounts()
            for record in records:
                count_record(counts, record)
            records[-1] = Record(trailer=counts)
        if chance.random() < 0.6:
            # Later calls read what this leaves behind.
            known["org_id"][-1] = f"import-{self._seed}-{number}"
        org, cut = chance.choice(known["org_id"][-2:] + known["org_id"][-1:] * 4), len(records) // 2
        batches = chance.choice([[records]] * 9 + [[records[:cut], [], records[cut:]]] * 9 + [[]])
        requests = [request_type("Import")(org_id=org) for _ in batches]
        for request, batch in zip(requests, batches, strict=True):
            for record in batch:
                request.records.add().CopyFrom(record)
        return requests

    def _encode(self, request):
        try:
            data = request.SerializeToString(deterministic=True)
        except EncodeError:  # Nested too deeply even to be written.
            data = b""
        return wire.damaged(self._chance, data) if self._chance.random() < 0.06 else data

    def _learn(self, name, requests, reply):
        known = self._generator.known
        if name == "CreateStore":
            known["store_id"][-1] = reply.store.id
        elif name == "CreateApiKey":
            known["RevokeApiKeyRequest.id"] = [reply.key.id]
        elif getattr(reply, "next_cursor", "") and self._chance.random() < 0.7:
            requests[0].cursor = reply.next_cursor
            self._next_page = name, requests

    def _stock(self, org):
        """Fills a new org with some of everything, which the next requests then name."""
        api, chance = self._apis[0], self._chance
        scope = {"org_id": org, "user_id": "u1"}
        default = api.GetOrCreateDefaultStore(org_id=org).store.id
        other = api.CreateStore(org_id=org, name="notes").store.id
        image = {"image": {"data": values.PNG, "media_type": "image/png"}}
        memories = [
            {
                "id": f"m{number % 6}",
                "content": values.sentence(chance),
                "tags": ["a"],
                "path": ["a", "abc"[number % 3]],
                "metadata": {"a": number, "b": "a"},
                "parts": [image] * (number % 3 > 0),
                "ttl": {"seconds": 3600},
            }
            for number in range(8)
        ]
        api.BatchRemember(scope=scope, memories=memories)
        api.BatchRemember(scope={"org_id": org, "store_id": other}, memories=memories[:2])
        session = {**scope, "app_name": "desk", "session_id": "s1"}
        messages = [
            {"role": role, "name": "Ada", "content": values.sentence(chance) + " and so on" * 9}
            for role in ("user", "assistant") * 6
        ]
        messages[4:4] = [{"payload_json": payload} for payload in values.PAYLOADS[:3]]
        messages += [{"role": "user", "content": text} for text in (HOME, JOB, ALLERGY)]
        api.Ingest(session=session, messages=messages)
        policy = {"threshold": 1, "fresh_tail": 3, "leaf_chunk": 3, "condensed_chunk": 2}
        api.Compact(session=session, policy=policy)
        api.UpdateSession(session=session, title="Notes", metadata={"a": 1}, ttl={"seconds": 3600})
        state = {"set_json": {"a": "1", "b": "null"}}
        api.UpdateState(
            session=session, state_update=dict.fromkeys(["app", "user", "session"], state)
        )
        api.ForkSession(session=session, through_id=7, new_session_id="branch")
        api.HideProfileLines(session=session, ids=["0" * 32])
        batches = api.Export(org_id=org, whole_org=True)
        self._export = [r.SerializeToString() for batch in batches for r in batch.records]
        self._generator.known = {"org_id": [org] * 6, "store_id": [default, other]}
        self._generator.known["RedactTextRequest.text"] = ["content", "assistant", "absent", JOB]
        self._generator.known["HideProfileLinesRequest.ids"] = ["0" * 32, sentence_id(HOME)]
