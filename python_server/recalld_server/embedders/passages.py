"""Splits text that is longer than the model's window, so that its end is found like its start."""

import numpy as np

from recalld_server.tokens import estimate_tokens

# Of longer text, evenly spaced passages are embedded. Keywords still cover all of it.
MAX_PASSAGES = 128
_OVERLAP = 0.15
_LONGEST_WORD = 24


def split_passages(text: str, window: int) -> list[str]:
    tokens = len(text) if len(text) <= window else estimate_tokens(text)
    if tokens <= window:
        return [text]
    # Half a window: one sentence still shows in the vector of a passage that short.
    width = max(1, len(text) * window // (2 * tokens))
    count = min(MAX_PASSAGES, int(np.ceil((len(text) - width) / (width * (1 - _OVERLAP)))) + 1)
    starts = np.linspace(0, len(text) - width, count).astype(int).tolist()
    return [text[_word_start(text, start) : start + width] for start in starts]


def _word_start(text: str, position: int) -> int:
    space = text.rfind(" ", max(0, position - _LONGEST_WORD), position)
    return space + 1 if space >= 0 else position
