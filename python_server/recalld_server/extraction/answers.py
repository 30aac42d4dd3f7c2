"""Checks an extractor's answer. A malformed one is refused whole, and an unfounded fact alone."""

from dataclasses import dataclass, field

import regex

from recalld.v1 import extractor_pb2 as pb
from recalld.v1.memory_pb2 import Memory
from recalld_server.errors import CallError
from recalld_server.extraction.batches import Batch
from recalld_server.extraction.known import Moment, wording
from recalld_server.extraction.nearby import Nearby
from recalld_server.memories.drafts import read_draft
from recalld_server.providers.extractors.base import ExtractorError
from recalld_server.requests.checks import check_timestamp
from recalld_server.settings import Settings

MAX_FACTS = 50
_PROPOSED = ("content", "kind", "memory_type", "importance", "tags", "metadata", "path")
_WORD = regex.compile(r"[\p{L}\p{N}]")


@dataclass(slots=True)
class Fact:
    # Its content is empty if the fact only ends other memories.
    memory: Memory
    # The user's messages that state it, in order.
    moments: list[Moment]
    # By wording, so that a verdict holds for every memory that says the same.
    verdicts: dict[str, int] = field(default_factory=dict)


def proposed_fields(memory: Memory) -> Memory:
    """The fields that an extractor may set, but for the date."""
    return Memory(**{f.name: value for f, value in memory.ListFields() if f.name in _PROPOSED})


def read_answer(
    answer: pb.ExtractResponse, batch: Batch, nearby: Nearby, settings: Settings
) -> tuple[list[Fact], list[str]]:
    """The facts to apply, and a sentence for each that is refused."""
    if len(answer.facts) > MAX_FACTS:
        raise _bad("facts", f"is limited to {MAX_FACTS}, got {len(answer.facts)}")
    stored = {known.memory.id: known.wording for known in nearby.shown}
    labels = {fact.memory.id: place for place, fact in enumerate(answer.facts) if fact.memory.id}
    facts = [_read_fact(f"facts[{i}]", f, batch, settings) for i, f in enumerate(answer.facts)]
    for place, given in enumerate(answer.facts):
        for name, verdict in sorted(given.verdicts.items()):
            if verdict not in pb.Verdict.values():
                raise _bad(f"facts[{place}].verdicts", "holds an unknown verdict")
            if name in stored:
                _judge(facts[place], stored[name], verdict)
            elif name not in labels:
                raise _bad(f"facts[{place}].verdicts", "names a memory that was not sent")
            elif labels[name] != place:
                other = facts[labels[name]]
                _judge(facts[place], wording(other.memory.content), verdict)
                _judge(other, wording(facts[place].memory.content), verdict)
    refusals = {place: why for place, fact in enumerate(facts) if (why := _refusal(fact, nearby))}
    return (
        [fact for place, fact in enumerate(facts) if place not in refusals],
        [f"a fact was refused: {why}" for why in refusals.values()],
    )


def _judge(fact: Fact, other: str, verdict: int) -> None:
    """Copies of one text may be judged differently. Any verdict counts above "unrelated"."""
    if fact.verdicts.get(other, pb.VERDICT_UNSPECIFIED) <= pb.VERDICT_UNRELATED:
        fact.verdicts[other] = verdict


def _read_fact(name: str, given: pb.ExtractedFact, batch: Batch, settings: Settings) -> Fact:
    memory = proposed_fields(given.memory)
    memory.content = memory.content.strip()
    try:
        if given.memory.HasField("occurred_at"):
            check_timestamp("memory.occurred_at", given.memory.occurred_at)
            memory.occurred_at.CopyFrom(given.memory.occurred_at)
        if memory.content or pb.VERDICT_ENDED not in given.verdicts.values():
            read_draft("memory", memory, settings, dimensions=0)
    except CallError:
        # The error's own message may quote the fact.
        raise _bad(f"{name}.memory", "is blank, malformed or beyond the server's limits") from None
    if memory.content and not _WORD.search(memory.content):
        raise _bad(f"{name}.memory", "holds no word")
    if not all(0 < source <= batch.span.last for source in given.source_ids):
        raise _bad(f"{name}.source_ids", "names a message that was not sent")
    if set(given.source_ids) & batch.unspoken_ids:
        return Fact(memory, [])
    return Fact(memory, sorted(batch.moments[i] for i in batch.moments.keys() & given.source_ids))


def _refusal(fact: Fact, nearby: Nearby) -> str:
    if not fact.moments:
        return "it does not come from a new message of the user's"
    text = wording(fact.memory.content)
    if all((moment.entry_id, text) in nearby.forgotten for moment in fact.moments):
        return "it was forgotten, and comes from the same messages"
    return ""


def _bad(name: str, problem: str) -> ExtractorError:
    return ExtractorError(f"the answer is not valid: {name} {problem}")
