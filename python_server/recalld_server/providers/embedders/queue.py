"""Shares the embedder among orgs: their texts go into batches in turn."""

import asyncio
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from recalld_server.background import current_org
from recalld_server.metering import Payer, current_payer, payers
from recalld_server.providers.embedders.base import InputType
from recalld_server.providers.embedders.batches import BatchSender, Outcome, Text


@dataclass(slots=True)
class _Call:
    """One caller's texts."""

    org: str
    texts: Sequence[str]
    result: asyncio.Future[list[Outcome]]
    payer: Payer = field(default_factory=current_payer)
    taken: int = 0
    # Moved into the result, so that the caller can let go of them while a batch holds this call.
    outcomes: dict[int, Outcome] = field(default_factory=dict)

    def take(self) -> Text:
        place, self.taken = self.taken, self.taken + 1
        return Text(self.texts[place], lambda outcome: self._deliver(place, outcome))

    def _deliver(self, place: int, outcome: Outcome) -> None:
        self.outcomes[place] = outcome
        if len(self.outcomes) == len(self.texts) and not self.result.done():
            self.result.set_result([self.outcomes.pop(each) for each in range(len(self.texts))])


class BatchQueue:
    """Texts that arrive while the embedder is busy are sent together in a later batch.

    One org can fill `concurrency` batches. As many again are reserved for orgs that have no text in
    flight, so that those don't wait for another org's batch to end.
    """

    def __init__(self, sender: BatchSender, input_type: InputType, *, background: bool) -> None:
        self._sender = sender
        self._input_type = input_type
        self._background = background
        # The first org has the next turn, and so has an org's first call.
        self._waiting: dict[str, deque[_Call]] = {}
        self._texts_in_flight: Counter[str] = Counter()
        self._batches: set[asyncio.Task[None]] = set()

    @property
    def is_busy(self) -> bool:
        return bool(self._batches)

    async def embed(self, texts: Sequence[str]) -> list[Outcome]:
        """Raises EmbedderError if the embedder is down."""
        if not texts:
            return []
        call = _Call(current_org.get(), texts, asyncio.get_running_loop().create_future())
        self._waiting.setdefault(call.org, deque()).append(call)
        self._start_batches()
        return await call.result

    def close(self) -> None:
        self._waiting.clear()
        for batch in self._batches:
            batch.cancel()

    def _start_batches(self) -> None:
        concurrency = self._sender.embedder.concurrency
        while len(self._batches) < 2 * concurrency:
            is_reserved = len(self._batches) >= concurrency
            orgs = deque(o for o in self._waiting if not (is_reserved and self._texts_in_flight[o]))
            if not (taken := self._take_in_turn(orgs)):
                return
            counts = Counter(call.org for call, _ in taken)
            self._texts_in_flight += counts
            self._batches.add(asyncio.create_task(self._send(taken, counts)))

    def _take_in_turn(self, orgs: deque[str]) -> list[tuple[_Call, Text]]:
        taken: list[tuple[_Call, Text]] = []
        size = self._sender.batch_size
        while orgs and len(taken) < size:
            calls = self._waiting.pop(org := orgs.popleft())
            call = calls.popleft()
            if not call.result.done():  # It may have been cancelled, or have failed.
                taken.append((call, call.take()))
                if call.taken < len(call.texts):
                    calls.append(call)
            if calls:
                self._waiting[org] = calls
                orgs.append(org)
        return taken

    async def _send(self, taken: list[tuple[_Call, Text]], counts: Counter[str]) -> None:
        # If the batch has to be split, the orgs with the fewest texts get their vectors first.
        taken.sort(key=lambda pair: (counts[pair[0].org], pair[0].org))
        # A provider reports tokens for a whole batch, so they are divided by the texts' lengths.
        lengths: Counter[Payer] = Counter()
        for call, text in taken:
            lengths[call.payer] += len(text.text) + 1
        payers.set(lengths)
        try:
            texts = [text for _, text in taken]
            await self._sender.send(texts, self._input_type, background=self._background)
        except Exception as error:
            for call, _ in taken:
                if not call.result.done():
                    call.result.set_exception(error)
        finally:
            self._texts_in_flight -= counts
            self._batches.discard(asyncio.current_task())
            self._start_batches()
