"""Finds what is stored of a chat that a caller rebuilds for each run, with new ids and times."""

from collections.abc import Sequence
from typing import NamedTuple

from recalld._context import after_last


class Said(NamedTuple):
    is_question: bool
    #: None if it was redacted.
    text: str | None


def count_resent(given: Sequence[Said], stored: Sequence[Said]) -> int:
    """The place after the last answer that is stored as an answer to the same question.

    The answer alone is not enough, since one such as "OK" is given many times.
    """
    questions: dict[str, list[str | None]] = {}
    for question, answer in _exchanges(stored):
        if answer:
            questions.setdefault(answer, []).append(question)

    def is_stored(exchange: tuple[str | None, str]) -> bool:
        asked, answer = exchange
        # A stored question also holds marks for its images and files.
        return any(
            own is None or asked is None or asked in own for own in questions.get(answer, ())
        )

    return after_last(_exchanges(given), is_stored)


def _exchanges(messages: Sequence[Said]) -> list[tuple[str | None, str]]:
    """For each message, the newest question, if it is known, and the answer, if it is one."""
    exchanges: list[tuple[str | None, str]] = []
    question = None
    for is_question, said in messages:
        # Frameworks join a message's parts with different spacing.
        text = said and "".join(said.split())
        question = text if is_question else question
        exchanges.append((question, "" if is_question else text or ""))
    return exchanges
