"""Counting tokens, and cutting text to a count."""

import re
from bisect import bisect_right
from collections.abc import Callable
from pathlib import Path

from recalld_server.errors import StartupError
from recalld_server.providers.hub import find_model_file
from recalld_server.runtime.background import in_daemon_thread
from recalld_server.text_slices import SLICE_CHARS, slices

TokenCounter = Callable[[str], int]

# Roughly what byte-pair encoders keep together: a word of up to eight letters, three digits,
# two Greek or Cyrillic letters, or two marks. Any other character, such as a CJK one or an
# emoji, is a token of its own.
_PIECE = re.compile(r"[A-Za-z]{1,8}|[0-9]{1,3}|[\u0370-\u052f]{1,2}|[!-/:-@\[-`{-~]{1,2}|\S")
_CHARS_PER_TOKEN = 4
# Long text is counted so many pieces at a time, because a match holds the GIL.
_PIECES_IN_RUN = 2048
_SPACED_PIECE = re.compile(rf"\s*+(?:{_PIECE.pattern})")
_RUN = re.compile(rf"(?>{_SPACED_PIECE.pattern}){{{_PIECES_IN_RUN}}}")


def estimate_tokens(text: str) -> int:
    """An estimate that errs high. Joined texts never cost more than the sum of their parts."""
    pieces = start = 0
    while len(text) - start > SLICE_CHARS and (run := _RUN.match(text, start)):
        pieces, start = pieces + _PIECES_IN_RUN, run.end()
    pieces += _SPACED_PIECE.subn("", text[start:].rstrip())[1]
    return max(pieces, -(-len(text) // _CHARS_PER_TOKEN))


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
    for part in slices(text):
        if (tokens := count(part)) > left:
            end += len(_search_prefix(part, left, count))
            break
        end, left = end + len(part), left - (tokens - of_nothing)
    # A tokenizer may count the whole higher than its parts.
    while end and (tokens := count(text[:end])) > max_tokens:
        end = min(end * max(max_tokens, 0) // max(tokens, 1), end - 1)
    return text[:end]


def _search_prefix(text: str, max_tokens: int, count: TokenCounter) -> str:
    fits, too_long = 0, max(max_tokens, 1) * _CHARS_PER_TOKEN
    while count(text[:too_long]) <= max_tokens:
        if too_long >= len(text):
            return text
        fits, too_long = too_long, too_long * 2
    longer = range(fits + 1, min(too_long, len(text)))
    return text[: fits + bisect_right(longer, max_tokens, key=lambda end: count(text[:end]))]
