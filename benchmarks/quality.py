"""Evidence recall on LoCoMo, through gRPC: `python -m benchmarks.quality PATH`."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import fmean

import recalld
from benchmarks import harness
from benchmarks.locomo import Conversation, Question, load
from recalld.v1.common_pb2 import Entry
from recalld_server.context.rendering import Meter
from recalld_server.providers.tokens import estimate_tokens
from recalld_server.search.ranking.signals import SIGNALS

LIMIT = 10
BUDGET = 2000
# Enough hits that the top ten without one signal are among them.
_ABLATION_HITS = 75
_BATCH = 500

# For each conversation, the turn that each session id and entry id holds.
Turns = dict[str, dict[tuple[str, int], str]]


def evidence_recall(
    conversations: list[Conversation], found: Callable[[Conversation, Question], Iterable[str]]
) -> float:
    return fmean(
        len(question.evidence.intersection(found(conversation, question))) / len(question.evidence)
        for conversation in conversations
        for question in conversation.questions
    )


def store(client: recalld.Client, conversations: list[Conversation]) -> Turns:
    """As memories, as one session for each chat, and as one long session in another app."""
    turns: Turns = {}
    for conversation in conversations:
        user, everything = conversation.id, []
        for chat in conversation.sessions:
            client.batch_remember(
                [recalld.NewMemory(f"{t.speaker}: {t.text}", id=t.dia_id) for t in chat.turns],
                user_id=user,
            )
            messages = [
                recalld.Message("user", turn.text, name=turn.speaker, timestamp=chat.time)
                for turn in chat.turns
            ]
            ids = client.ingest(chat.id, messages, user_id=user).ids
            turns.setdefault(user, {}).update(
                ((chat.id, id_), turn.dia_id) for id_, turn in zip(ids, chat.turns, strict=True)
            )
            everything += messages
        long = client.with_options(app_name="long")
        for start in range(0, len(everything), _BATCH):
            long.ingest("all", everything[start : start + _BATCH], user_id=user)
        long.compact("all", user_id=user)
        long.flush(user_id=user)
        client.flush(user_id=user)
    return turns


def memory_recall(
    client: recalld.Client, conversations: list[Conversation], mode: recalld.RecallMode
) -> float:
    return evidence_recall(
        conversations,
        lambda c, q: (h.memory.id for h in client.recall(q.text, user_id=c.id, mode=mode)),
    )


def search_recall(client: recalld.Client, conversations: list[Conversation], turns: Turns) -> float:
    return evidence_recall(
        conversations,
        lambda c, q: (
            turns[c.id][hit.entry.session_id, hit.entry.id]
            for hit in client.search(q.text, user_id=c.id)
        ),
    )


def ablation(
    client: recalld.Client, conversations: list[Conversation], turns: Turns
) -> list[tuple[str, str]]:
    """Ranks each question's hits again without one part of their scores."""
    hits = {
        (c.id, q.text): client.search(q.text, user_id=c.id, limit=_ABLATION_HITS, explain=True)
        for c in conversations
        for q in c.questions
    }

    def without(part: str) -> float:
        def found(c: Conversation, q: Question) -> list[str]:
            ranked = sorted(hits[c.id, q.text], key=lambda h: h.score_parts[part] - h.score)
            return [turns[c.id][h.entry.session_id, h.entry.id] for h in ranked[:LIMIT]]

        return evidence_recall(conversations, found)

    return [(name, f"{without(name):.3f}") for name in SIGNALS]


def held_verbatim(
    conversations: list[Conversation], context: Callable[[Conversation, Question], str]
) -> float:
    def found(conversation: Conversation, question: Question) -> list[str]:
        text = context(conversation, question)
        turns = (turn for chat in conversation.sessions for turn in chat.turns)
        return [t.dia_id for t in turns if t.dia_id in question.evidence and t.text in text]

    return evidence_recall(conversations, found)


def newest_messages(conversation: Conversation) -> str:
    meter, texts, room = Meter(estimate_tokens), [], BUDGET
    turns = [turn for chat in conversation.sessions for turn in chat.turns]
    for number, turn in reversed(list(enumerate(turns, 1))):
        room -= meter.entry(Entry(id=number, role="user", name=turn.speaker, content=turn.text))
        if room < 0:
            break
        texts.append(turn.text)
    return "\n".join(texts)


def context_rows(client: recalld.Client, conversations: list[Conversation]) -> list[list[str]]:
    def assembled(app: str, session_id: str) -> Callable[[Conversation, Question], str]:
        # An empty store, since the same turns are stored as memories too.
        own, empty = client.with_options(app_name=app), client.create_store(f"empty-{app}").id
        return lambda c, q: (
            own.assemble_context(
                session_id or c.sessions[-1].id,
                q.text,
                user_id=c.id,
                max_tokens=BUDGET,
                store_id=empty,
            ).text
        )

    windows = {conversation.id: newest_messages(conversation) for conversation in conversations}
    contexts = {
        "`AssembleContext`, in the last of the user's sessions": assembled("default", ""),
        "`AssembleContext`, in one long compacted session": assembled("long", "all"),
        "a window of the newest messages": lambda c, q: windows[c.id],
    }
    return [[name, f"{held_verbatim(conversations, how):.3f}"] for name, how in contexts.items()]


def print_reranked(url: str, model: str, conversations: list[Conversation], turns: Turns) -> None:
    # A timeout would measure the machine's load rather than the model.
    flags = ("--reranker", "local", "--reranker-model", model, "--reranker-timeout", 600)
    with harness.server(url, *flags) as server, recalld.Client(server.address, timeout=600) as own:
        rows = [
            ("`Recall`", f"{memory_recall(own, conversations, 'hybrid'):.3f}"),
            ("`Search`", f"{search_recall(own, conversations, turns):.3f}"),
        ]
    harness.print_table(["With the reranker", f"Evidence recall@{LIMIT}"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path, help="a file in the format of locomo10.json")
    parser.add_argument("--reranker-model", help="also measure with this local cross-encoder")
    arguments = parser.parse_args()
    conversations = load(arguments.locomo)
    modes: list[recalld.RecallMode] = ["hybrid", "semantic", "keyword"]
    with harness.database() as url:
        harness.progress("storing the conversations")
        with harness.server(url) as server, recalld.Client(server.address, timeout=600) as client:
            turns = store(client, conversations)
        harness.progress("asking the questions of a restarted server")
        with harness.server(url) as server, recalld.Client(server.address) as client:
            rows = [(f"`Recall`, {m}", memory_recall(client, conversations, m)) for m in modes]
            rows.append(("`Search`, hybrid", search_recall(client, conversations, turns)))
            harness.print_table(
                ["Call", f"Evidence recall@{LIMIT}"], [(name, f"{x:.3f}") for name, x in rows]
            )
            harness.print_table(
                ["`Search` without", f"Evidence recall@{LIMIT}"],
                ablation(client, conversations, turns),
            )
            harness.print_table(
                [f"Context of {BUDGET:,} tokens", "Evidence held verbatim"],
                context_rows(client, conversations),
            )
        with (
            harness.server(url, "--cache-mb", 0) as server,
            recalld.Client(server.address) as client,
        ):
            print(
                f"With the cache off, `Search`: {search_recall(client, conversations, turns):.3f}"
            )
        if arguments.reranker_model:
            print_reranked(url, arguments.reranker_model, conversations, turns)


if __name__ == "__main__":
    main()
