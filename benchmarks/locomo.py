"""Reads LoCoMo (Maharana et al., 2024; snap-research/locomo), which is not part of recalld."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

# Category 5 holds questions that the conversation does not answer.
_ANSWERABLE = (1, 2, 3, 4)


@dataclass(frozen=True)
class Turn:
    dia_id: str
    speaker: str
    text: str


@dataclass(frozen=True)
class ChatSession:
    id: str
    time: datetime
    turns: list[Turn]


@dataclass(frozen=True)
class Question:
    text: str
    answer: str
    category: int
    evidence: frozenset[str]


@dataclass(frozen=True)
class Conversation:
    id: str
    sessions: list[ChatSession]
    questions: list[Question]


def load(path: str | Path) -> list[Conversation]:
    """The conversations, each with its answerable questions whose evidence names a turn."""
    return [_conversation(sample) for sample in json.loads(Path(path).read_bytes())]


def _conversation(sample: dict[str, Any]) -> Conversation:
    chat = sample["conversation"]
    ids = [key for key in chat if re.fullmatch(r"session_\d+", key)]
    ids.sort(key=lambda key: int(key.removeprefix("session_")))
    sessions = [
        ChatSession(key, _time(chat[f"{key}_date_time"]), [_turn(turn) for turn in chat[key]])
        for key in ids
    ]
    known = frozenset(turn.dia_id for session in sessions for turn in session.turns)
    questions = [
        Question(item["question"], str(item["answer"]), item["category"], evidence)
        for item in sample["qa"]
        if item["category"] in _ANSWERABLE
        and (evidence := known.intersection(re.findall(r"D\d+:\d+", " ".join(item["evidence"]))))
    ]
    return Conversation(sample["sample_id"], sessions, questions)


def _time(text: str) -> datetime:
    return datetime.strptime(text, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)


def _turn(turn: dict[str, Any]) -> Turn:
    image = f" [image: {caption}]" if (caption := turn.get("blip_caption")) else ""
    return Turn(turn["dia_id"], turn["speaker"], turn["text"] + image)
