"""An ExtractorService that needs no model: it knows a few English sentences.

    python examples/extractor.py 127.0.0.1:50061
    recalld serve --extractor grpc --extractor-address 127.0.0.1:50061

To make your own, replace `statements_in` and `judge`, for example with calls to a model.
"""

import re
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import grpc

from recalld.v1 import extractor_pb2 as pb
from recalld.v1 import extractor_pb2_grpc as rpc
from recalld.v1.memory_pb2 import Memory

# What the user may say, what it is about, and the memory that it gives.
RULES = [
    (r"I (?:live in|moved to) (.+)", "home", "The user lives in {0}"),
    (r"I (?:work|started working) at (.+)", "job", "The user works at {0}"),
    (r"I (?:quit|left) my job", "job", "The user no longer has a job"),
    (r"I (?:like|love) (.+)", "taste for {0}", "The user likes {0}"),
    (r"I (?:dislike|hate|don't like) (.+)", "taste for {0}", "The user dislikes {0}"),
    (r"My (.+?) is (.+)", "{0}", "The user's {0} is {1}"),
]


class Statement(NamedTuple):
    subject: str
    text: str


def statements_in(message: str) -> Iterator[Statement]:
    for sentence in re.split(r"[.!\n]", message):
        for pattern, subject, text in RULES:
            if len(sentence) < 100 and (found := re.fullmatch(pattern, sentence.strip())):
                yield Statement(subject.format(*found.groups()), text.format(*found.groups()))


def judge(fact: Memory, other: Memory) -> pb.Verdict.ValueType:
    """It need not know which of the two is newer. recalld orders them by their messages' times."""
    if fact.tags != other.tags:
        return pb.VERDICT_UNRELATED
    if fact.content == other.content:
        return pb.VERDICT_REPEATED
    return pb.VERDICT_ENDED if "no longer" in fact.content + other.content else pb.VERDICT_CHANGED


class Extractor(rpc.ExtractorServiceServicer):
    def Extract(self, request: pb.ExtractRequest, context: object) -> pb.ExtractResponse:
        answer, others = pb.ExtractResponse(), list(request.memories)
        for message in request.messages:
            for subject, text in statements_in(message.content if message.role == "user" else ""):
                # The id is a label, by which later facts of this answer judge this one.
                memory = Memory(id=f"new-{len(others)}", content=text, tags=[subject])
                verdicts = {other.id: judge(memory, other) for other in others}
                answer.facts.add(memory=memory, source_ids=[message.id], verdicts=verdicts)
                others.append(memory)
        return answer


def main(address: str) -> None:
    server = grpc.server(ThreadPoolExecutor(4))
    rpc.add_ExtractorServiceServicer_to_server(Extractor(), server)
    server.add_insecure_port(address)
    server.start()
    print(f"serving on {address}", flush=True)
    server.wait_for_termination()


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:50061")
