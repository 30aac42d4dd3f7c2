"""Entries as Markdown, and what they cost in it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import tzinfo

import regex
from google.protobuf.timestamp_pb2 import Timestamp
from pydantic_core import to_json

from recalld.v1.common_pb2 import Entry
from recalld_server.messages.speakers import by_speaker, name_of, role_of, text_of
from recalld_server.providers.tokens import TokenCounter, longest_prefix
from recalld_server.text.excerpts import Excerpter

SEPARATOR = "\n\n"
CUT_MARK = "… [truncated]"
# No tokenizer puts this many characters of real text into a token.
_MOST_CHARS_PER_TOKEN = 16

# Takes a text, the tokens that it may cost, and whether it is a tool's. It may give nothing.
Shorten = Callable[[str, int, bool], str]

# As `str.splitlines` has them.
_LINE_END = re.compile(r"[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
# A list of short lines takes 30 times the memory of their text, so only so much is split at once.
_SLICE_CHARS = 16 * 1024
_INVISIBLE = r"[\0-\x08\x0e-\x1b\x7f\p{Default_Ignorable_Code_Point}\u2800]"
_INLINE_SPACE = rf"[^\S\n\r\v\f\x1c-\x1e\x85\u2028\u2029]|\x1f|{_INVISIBLE}"
# A hash mark that opens a line, also inside a quote or a list; or an underline of = or -.
_HEADING = regex.compile(
    rf"(?:{_INLINE_SPACE}|[>*+-]|\d{{1,9}}[.)])*+(?=#)"
    rf"|(?:{_INLINE_SPACE}|>)*+(?=(?:=++|-++)[ \t]*+(?:[\n\r]|$))"
)
_HTML_HEADING = regex.compile(r"(?i)<(?=h[1-6]\b)")
_DATED_ITEM = regex.compile(
    rf"(?:{_INLINE_SPACE})*+(?=[-*+](?:{_INLINE_SPACE})++\d{{4}}-\d\d-\d\d\s)"
)


def escape(text: str) -> str:
    """Text in which no line can pass for a heading."""
    return _without_html_headings(_in_slices(text, _escape_headings))


def escape_quoted(text: str) -> str:
    """Nor for the next in a list of dated messages."""
    second = _next_line(text := escape(text), 0)
    return text[:second] + _in_slices(text[second:], _escape_dated_items)


def _escape_headings(text: str) -> str:
    lines = [
        _escaped(line, _HEADING) if "#" in line or line.rstrip().endswith(("=", "-")) else line
        for line in text.splitlines(keepends=True)
    ]
    return "".join(lines)


def _escape_dated_items(text: str) -> str:
    lines = text.splitlines(keepends=True)
    return "".join([_escaped(line, _DATED_ITEM) if line.count("-") > 1 else line for line in lines])


def _in_slices(text: str, change_lines: Callable[[str], str]) -> str:
    done, start = [], 0
    while len(text) - start > _SLICE_CHARS:
        end = _next_line(text, start + _SLICE_CHARS)
        done.append(change_lines(text[start:end]))
        start = end
    return "".join([*done, change_lines(text[start:])])


def _next_line(text: str, start: int) -> int:
    return found.end() if (found := _LINE_END.search(text, start)) else len(text)


def _escaped(line: str, lead: regex.Pattern[str]) -> str:
    return f"{found[0]}\\{line[found.end() :]}" if (found := lead.match(line)) else line


def _without_html_headings(text: str) -> str:
    return _HTML_HEADING.sub(r"\\<", text) if "<" in text else text


def one_line(label: str) -> str:
    return _without_html_headings(" ".join(label.split()))


def speaker(entry: Entry) -> str:
    """A tool's name alone could pass for a person's."""
    if role_of(entry) == "tool" and name_of(entry).strip():
        return f"tool ({one_line(entry.name)})"
    return one_line(name_of(entry) or role_of(entry)) or "message"


def heading(entry: Entry) -> str:
    if entry.depth:
        return f"## summary depth {entry.depth} [{entry.id}]"
    name = f" ({one_line(entry.name)})" if name_of(entry).strip() else ""
    role = one_line(role_of(entry)) or "message"
    return f"## {'message: ' if 'summary' in role.lower() else ''}{role}{name} [{entry.id}]"


def render(entries: Sequence[Entry]) -> str:
    spoken = (own for entry in entries for own in by_speaker(entry))
    return SEPARATOR.join(f"{heading(own)}\n{escape(text_of(own))}" for own in spoken)


@dataclass(frozen=True, slots=True)
class Meter:
    """Prices text against a budget."""

    count: TokenCounter
    # A reply must also fit a client's receive limit. With a budget so large that it might not,
    # each byte costs its share of the budget.
    tokens_per_byte: float = 0.0
    # The same for the ids and times of entries, if the reply holds those as well as their text.
    tokens_per_part_byte: float = 0.0
    # A text that is far above this is not counted, since it can only be cut or left out.
    budget: int = 2**31
    # Whether the reply holds the text as JSON, where a character can take six bytes.
    as_json: bool = False

    def text(self, text: str) -> int:
        if self._is_far_too_long(text):
            return len(text) // 4
        return max(self.count(text), self.bytes_of(text))

    def bytes_of(self, text: str) -> int:
        """What the text's size in a reply costs."""
        size = len(to_json(text)) - len('""') if self.as_json else len(text.encode())
        return int(size * self.tokens_per_byte + 0.999)

    def frame(self, entry: Entry) -> int:
        # In the order of the text: a tokenizer counts line breaks by what follows them.
        headings = (self.text(f"{SEPARATOR}{heading(own)}\n") for own in by_speaker(entry))
        return sum(headings) + self.per_part(entry)

    def per_part(self, entry: Entry) -> int:
        """What an entry's ids and times add to a reply."""
        size = len(f"{entry.session_id}{entry.turn_id}".encode()) + 40
        return int(size * self.tokens_per_part_byte)

    def content(self, entry: Entry) -> int:
        texts = (text for text in (text_of(entry), entry.tool_output) if text)
        escaped = (text if self._is_far_too_long(text) else escape(text) for text in texts)
        return max(entry.token_count, sum(map(self.text, escaped)))

    def entry(self, entry: Entry) -> int:
        return self.frame(entry) + self.content(entry)

    def total(self, text: str, entries: Sequence[Entry]) -> int:
        """What rendered text costs, given that callers may count their entries higher."""
        return self.count(text) + sum(
            max(0, entry.token_count - sum(map(self.count, _escaped_texts(entry))))
            for entry in entries
        )

    def cut(self, entries: Sequence[Entry], budget: int, shorten: Shorten | None = None) -> bool:
        """Shortens entries to fit the budget together. False, with no change, if none could."""
        room = budget - sum(map(self.frame, entries))
        by_size = sorted(((self.content(e), e) for e in entries), key=lambda pair: pair[0])
        shortened = []
        for place, (size, entry) in enumerate(by_size):
            if size > (share := room // (len(by_size) - place)):
                texts = self.cut_texts(entry, share, shorten or self._start_of)
                size = sum(self.text(escape(text)) for text in texts)
                if size > share or not any(texts):
                    return False
                shortened.append((entry, texts))
            room -= size
        for entry, texts in shortened:
            entry.content, entry.tool_output = texts
            entry.token_count, entry.truncated = sum(map(self.count, texts)), True
        # A provider refuses a call without its result, so no member keeps its payload.
        for entry in entries:
            entry.truncated |= bool(entry.payload_json)
            entry.ClearField("payload_json")
        return True

    def cut_texts(self, entry: Entry, tokens: int, shorten: Shorten) -> tuple[str, str]:
        """The entry's content and its `tool_output`. Beside output, words get at most half."""
        is_tool = role_of(entry) == "tool"
        if not entry.tool_output:
            return shorten(text_of(entry), tokens, is_tool), ""
        words = shorten(text_of(entry), tokens // 2, is_tool)
        return words, shorten(entry.tool_output, tokens - self.text(escape(words)), True)

    def excerpts(self, excerpter: Excerpter) -> Shorten:
        def count(text: str) -> int:
            return self.text(escape(text))

        return lambda text, tokens, is_tool: excerpter.cut(text, tokens, count, from_tool=is_tool)

    def _is_far_too_long(self, text: str) -> bool:
        return len(text) > _MOST_CHARS_PER_TOKEN * max(self.budget, 256)

    def _start_of(self, text: str, tokens: int, _: bool) -> str:
        start = longest_prefix(text, tokens, lambda start: self.text(escape(start + CUT_MARK)))
        return start + CUT_MARK if start or not text else ""


def _escaped_texts(entry: Entry) -> list[str]:
    return [escape(text) for text in (text_of(entry), entry.tool_output) if text]


def day_of(timestamp: Timestamp, zone: tzinfo) -> str:
    try:
        return timestamp.ToDatetime(zone).date().isoformat()
    except OverflowError:  # The zone's offset takes it out of the years 1 to 9999.
        return timestamp.ToDatetime().date().isoformat()
