"""Tells what a file holds, and reads it as memories and conversations."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby
from pathlib import PurePath

from recalld_server.cli.readers import chatgpt, chats
from recalld_server.cli.readers.chats import Conversation
from recalld_server.cli.readers.dates import Dates
from recalld_server.cli.readers.json_items import Item, read_items, to_text
from recalld_server.cli.readers.memory_rows import MemoryRow, read_memory
from recalld_server.cli.readers.names import find_key, memory_keys
from recalld_server.cli.readers.options import Options
from recalld_server.cli.readers.problems import FileError, at
from recalld_server.cli.readers.tables import read_rows
from recalld_server.cli.readers.text import TextFile

Content = MemoryRow | Conversation
_LIST_KEYS = ("results", "memories", "conversations", "data", "items")
_MAX_NESTING = 4


def is_json(file: TextFile) -> bool:
    suffix = PurePath(file.name).suffix.lower()
    if suffix in (".csv", ".tsv"):
        return False
    starts = (piece.lstrip("\ufeff \t\n") for piece in file.pieces("[{\n"))
    first = next(filter(None, starts), "")
    return suffix in (".json", ".jsonl", ".ndjson") or first.startswith(("[", "{", "```json"))


def read_contents(file: TextFile, options: Options, left_out: Counter[str]) -> Iterator[Content]:
    """`left_out` counts, by what it is, everything that is not imported."""

    def survey(dates: Dates) -> None:
        # The main reading reaches the same fault and reports it.
        with suppress(FileError):
            for _ in _Reader(options, dates, Counter()).read(file):
                pass

    dates = Dates(options.date_order, options.timezone, survey)
    return _Reader(options, dates, left_out).read(file)


class _Reader:
    def __init__(self, options: Options, dates: Dates, left_out: Counter[str]) -> None:
        self._options = options
        self._dates = dates
        self._left_out = left_out

    def read(self, file: TextFile) -> Iterator[Content]:
        if is_json(file):
            for _, items in groupby(read_items(file), lambda item: item.array):
                yield from self._siblings(items, 0)
            return
        for place, row in read_rows(file, self._options.columns, self._left_out):
            yield self._memory(Item(row, place, ""))

    def _siblings(self, items: Iterable[Item], depth: int) -> Iterator[Content]:
        items, after_memory = iter(items), False
        for item in items:
            with at(item.place):
                chat = self._is_message(item)
                if chat and after_memory:
                    raise ValueError(
                        "this has a role, as a message does, but follows memories: to import it as"
                        " a memory, add --column content=KEY"
                    )
            if chat:
                # What follows must be messages too, or part of a chat would become memories.
                rest = chain([item], items)
                yield from chats.read_loose_messages(rest, self._dates, self._options.user_id)
            else:
                for content in self._one(item, depth):
                    after_memory = isinstance(content, MemoryRow)
                    yield content

    def _is_message(self, item: Item) -> bool:
        if "content" in self._options.columns or not isinstance(item.value, dict):
            return False
        return not find_key(item.value, "messages") and chats.is_message(item.value)

    def _one(self, item: Item, depth: int) -> Iterator[Content]:
        value = item.value
        with at(item.place):
            if depth > _MAX_NESTING or not isinstance(value, dict | list):
                raise ValueError(
                    f"expected a memory, a message or a conversation, got {to_text(value)[:60]}"
                )
            if isinstance(value, list):
                yield from self._siblings(item.children(), depth + 1)
            elif "mapping" in value and ("current_node" in value or "title" in value):
                yield chatgpt.read_tree(item, self._dates, self._left_out)
            elif key := find_key(value, "messages"):
                yield chats.read_conversation(item, key, self._dates)
            elif "content" in memory_keys(value, self._options.columns):
                yield self._memory(item)
            elif keys := [key for name in _LIST_KEYS if (key := find_key(value, name))]:
                self._left_out["graph relations"] += _length(value.get("relations"))
                self._left_out["further pages, which the file only links to"] += bool(
                    value.get("next")
                )
                for key in keys:
                    yield from self._one(item.child(key), depth + 1)
            else:
                raise ValueError(
                    "this is no memory, message or conversation, as its keys are only"
                    f" {to_text(list(value))[:200]}: name the one that holds a memory with"
                    " --column content=KEY"
                )

    def _memory(self, item: Item) -> MemoryRow:
        with at(item.place):
            return read_memory(item.place, item.value, self._options, self._dates)


def _length(value: object) -> int:
    return len(value) if isinstance(value, list) else 0
