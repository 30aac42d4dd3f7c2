"""Counting tokens, and cutting text to a count."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from recalld_server.background import in_daemon_thread
from recalld_server.errors import StartupError
from recalld_server.providers.hub import find_model_file
from recalld_server.providers.token_pieces import (
    SLICE_CHARS,
    WEIGHTS_FILE,
    read_rarities,
    split_pieces,
    traits,
)
from recalld_server.text.memos import by_hash

TokenCounter = Callable[[str], int]

CHARS_PER_TOKEN = 4
# Weights are whole thousandths of a token, so that sums are exact.
_WEIGHTS: dict[str, dict[str, int]] = json.loads(WEIGHTS_FILE.read_text())["weights"]
_RARITIES = read_rarities()
_CACHED_WORDS = 2**15
# A text is counted several times, and one with more different pieces than this finds none of them
# again. 1 MiB of letters has 44,000.
_CACHED_PIECES = 2**16
_LONGEST_CACHED_WORD = 24
# No piece reaches across the start of a run of spaces, so the costs of words add up exactly.
_WORD_BREAK = re.compile(" (?<=[^ ] )")


def _piece_cost(tokenizer: str) -> Callable[[str], int]:
    weights = _WEIGHTS[tokenizer]

    @lru_cache(_CACHED_PIECES)
    def cost(piece: str) -> int:
        return sum(weights[trait] * times for trait, times in traits(piece, _RARITIES))

    return cost


class _WordCosts(dict[str, int]):
    """What each word costs with a space before it. Words are found sooner than pieces are."""

    def __init__(self, tokenizer: str) -> None:
        self._piece_cost = _piece_cost(tokenizer)

    def __missing__(self, word: str) -> int:
        cost = self.of_pieces(f" {word}")
        if len(word) <= _LONGEST_CACHED_WORD:
            if len(self) >= _CACHED_WORDS:
                self.clear()
            self[word] = cost
        return cost

    def of_pieces(self, text: str) -> int:
        return sum([sum(map(self._piece_cost, pieces)) for pieces in split_pieces(text)])


def _words(text: str) -> list[str]:
    if len(text) > SLICE_CHARS:
        return [text]  # It is left to `split_pieces`, which doesn't hold the GIL throughout.
    has_runs = "  " in text or text.startswith(" ")
    return _WORD_BREAK.split(text) if has_runs else text.split(" ")


def _estimator(*tokenizers: _WordCosts) -> TokenCounter:
    @by_hash
    def estimate(text: str) -> int:
        first, *words = _words(text)
        totals = [own.of_pieces(first) + sum(map(own.__getitem__, words)) for own in tokenizers]
        return -(-max(totals) // 1000)

    return estimate


_O200K, _CLAUDE, _GEMINI = map(_WordCosts, ("o200k", "claude", "gemini"))

# Estimates that err high. Lines cost no more when joined than they and their breaks do apart.
# Any other join can add a few tokens.
estimate_tokens = _estimator(_O200K)
estimate_claude_tokens = _estimator(_CLAUDE)
estimate_gemini_tokens = _estimator(_GEMINI)
estimate_most_tokens = _estimator(_O200K, _CLAUDE, _GEMINI)


async def open_token_counter(name: str) -> TokenCounter:
    """The estimate, or exact counts from a Hugging Face tokenizer's name or file."""
    if not name:
        return estimate_tokens
    return load_token_counter(await in_daemon_thread(lambda: find_tokenizer(name)))


def find_tokenizer(name: str) -> Path:
    """Blocks while it is downloaded."""
    return Path(name) if Path(name).is_file() else find_model_file(name, ["tokenizer.json"])


def load_token_counter(path: Path) -> TokenCounter:
    from tokenizers import Tokenizer

    try:
        tokenizer = Tokenizer.from_file(path).compile()
    except Exception as error:
        raise StartupError(f"--tokenizer: {path} is not a tokenizer.json: {error}") from error
    return lambda text: len(
        tokenizer.encode(text, add_special_tokens=False, padding=None, truncation=None)
    )


def longest_prefix(text: str, max_tokens: int, count: TokenCounter) -> str:
    """The most of the text's start that `count` puts at `max_tokens` or fewer."""
    if len(text) <= SLICE_CHARS:
        return _search_prefix(text, max_tokens, count)
    # Whole slices are counted once each, and only the one in which the room ends is searched.
    end, left, of_nothing = 0, max_tokens, count("")
    while part := text[end : end + SLICE_CHARS]:
        if (tokens := count(part)) > left:
            end += len(_search_prefix(part, left, count))
            break
        end, left = end + len(part), left - (tokens - of_nothing)
    # A tokenizer may count the whole higher than its parts.
    while end and (tokens := count(text[:end])) > max_tokens:
        end = min(end * max(max_tokens, 0) // max(tokens, 1), end - 1)
    return text[:end]


def _search_prefix(text: str, max_tokens: int, count: TokenCounter) -> str:
    fits, too_long = 0, max(max_tokens, 1) * CHARS_PER_TOKEN
    while count(text[:too_long]) <= max_tokens:
        if too_long >= len(text):
            return text
        fits, too_long = too_long, too_long * 2
    longer = range(fits + 1, min(too_long, len(text)))
    return text[: fits + bisect_right(longer, max_tokens, key=lambda end: count(text[:end]))]
