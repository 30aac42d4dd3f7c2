"""The README's loop, with a stand-in as the model."""

from benchmarks.prompt_cache import extends
from recalld.v1.context_pb2 import RebuildReason
from tests.sessions.talk import ingest
from tests.support.model_servers import MODELS, Reply
from tests.support.model_servers.dialects import stored
from tests.support.prompts import assemble, text_of


class Loop:
    def __init__(self, api, session, shape="anthropic", max_tokens=2000, **fields):
        self.api, self.session, self.shape = api, session, shape
        self.model = MODELS[shape]()
        self.fields = {"max_tokens": max_tokens, **fields}
        self.prompt, self.reply, self.last = None, None, None
        self.reasons = []

    def store(self, payloads):
        return ingest(self.api, self.session, stored(payloads))

    def assemble(self, **fields):
        """The reason for a rebuild, or "". A prompt without one must extend the last."""
        self.last = self.prompt
        # What is recalled must not depend on how far background work has come.
        self.api.Flush(session=self.session)
        self.prompt, self.reply = assemble(
            self.api, self.session, self.shape, **(self.fields | fields)
        )
        self.model.check(self.prompt)
        reason = RebuildReason.Name(self.reply.rebuilt).removeprefix("REBUILD_REASON_")
        self.reasons.append(reason := reason.replace("UNSPECIFIED", ""))
        assert reason or "query" in fields or extends(self.last, self.prompt)
        return reason

    def ask(self, text, image=None, **fields):
        self.store(self.model.question(text, image))
        return self.assemble(**fields)

    def answer(self, text="Noted.", thinking="Let me think.", **reply):
        response = self.model.answer(self.prompt, Reply(text, thinking, **reply))
        self.store(self.model.payloads(response))
        return response

    def turn(self, question, answer="Noted.", **fields):
        reason = self.ask(question, **fields)
        self.answer(answer)
        return reason

    def tool_step(self, output, thinking="I need the tool.", **fields):
        response = self.answer("", thinking, calls=[("run", {"step": len(self.reasons)})])
        self.store(self.model.results(response, [output]))
        return self.assemble(**fields)

    @property
    def text(self):
        return text_of(self.prompt)

    @property
    def added(self):
        assert self.text.startswith(text_of(self.last))
        return self.text[len(text_of(self.last)) :]
