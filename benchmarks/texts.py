"""Seeded texts of each kind that costs a server the most, in any size."""

import json
import random
from collections.abc import Callable
from itertools import accumulate

_SYLLABLES = [first + vowel for first in "bdfghklmnprstvz" for vowel in "aeiou"]
_WORDS = 30_000
_HAN_CHARACTERS = 5000


def _zipf(rng: random.Random, items: list[str], count: int) -> list[str]:
    weights = list(accumulate(1 / rank for rank in range(1, len(items) + 1)))
    return rng.choices(items, cum_weights=weights, k=count)


def _words(rng: random.Random, count: int) -> list[str]:
    vocabulary = ["".join(rng.choices(_SYLLABLES, k=rng.randint(1, 4))) for _ in range(_WORDS)]
    return _zipf(rng, vocabulary, count)


def _prose(rng: random.Random, size: int) -> str:
    words = _words(rng, size // 3)
    return " ".join(
        " ".join(words[at : at + 12]).capitalize() + "." for at in range(0, len(words), 12)
    )


def _cjk(rng: random.Random, size: int) -> str:
    text = "".join(_zipf(rng, [chr(0x4E00 + n) for n in range(_HAN_CHARACTERS)], size // 3))
    return "。".join(text[at : at + 24] for at in range(0, len(text), 24))


def _json(rng: random.Random, size: int) -> str:
    rows = [
        {"id": rng.randrange(10**9), "itemName": word, "price": rng.randrange(10**4) / 100}
        for word in _words(rng, size // 40)
    ]
    return json.dumps(rows, separators=(",", ":"))


KINDS: dict[str, Callable[[random.Random, int], str]] = {
    "prose": _prose,
    "CJK": _cjk,
    "combining marks": lambda _, size: "a" + "\u0316\u0301" * (size // 4),
    "one long word": lambda rng, size: "".join(rng.choices(_SYLLABLES, k=size // 2)),
    "blank lines": lambda _, size: "a" + "\n" * (size - 2) + "z",
    "dashes": lambda _, size: "-\n" * (size // 2),
    "JSON": _json,
}


def text_of_kind(kind: str, size: int, seed: int = 0) -> str:
    """Of at most `size` bytes as UTF-8."""
    return KINDS[kind](random.Random(seed), size).encode()[:size].decode(errors="ignore")


def tool_calls(ids: range) -> str:
    """An Anthropic message, as JSON."""
    blocks = [{"type": "tool_use", "id": f"c{n}", "name": "look", "input": {"n": n}} for n in ids]
    return json.dumps({"role": "assistant", "content": blocks})


def tool_results(ids: range) -> str:
    blocks = [{"type": "tool_result", "tool_use_id": f"c{n}", "content": f"got {n}"} for n in ids]
    return json.dumps({"role": "user", "content": blocks})
