"""The names by which a context knows that it shows something: its key, and its folded text."""

from recalld.v1.memory_pb2 import Memory

_FINAL_PUNCTUATION = " .!?…,;:。！？"
# Longer texts are compared as they are, since folding them would cost more than quoting them.
_MAX_FOLDED_CHARS = 2000

# An entry's key, or ("memory", store id, memory id).
ShownKey = int | tuple[str, str, str]


def memory_key(memory: Memory) -> ShownKey:
    return "memory", memory.store_id, memory.id


def fold(text: str) -> str:
    """The same for texts that differ only in case, spacing or final punctuation."""
    if len(text) > _MAX_FOLDED_CHARS:
        return text.strip()
    return " ".join(text.casefold().split()).rstrip(_FINAL_PUNCTUATION) or text
