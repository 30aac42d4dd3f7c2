"""Summarizes without a model, by quoting the most informative sentences.

[2023-05-08]
user: I moved to Lisbon in March. The rent is 900 euros.
assistant: [called find_order]
assistant: I can refund $240.
user: No, wait. Don't.
"""

from collections.abc import Container, Sequence

from recalld.v1.common_pb2 import Entry
from recalld.v1.summarizer_pb2 import SUMMARY_KIND_CONDENSED, SummaryKind
from recalld_server.providers.summarizers.prose import without_emphasis
from recalld_server.providers.summarizers.quotes import DAY_LINE, SPEAKER, Quote, read_quotes
from recalld_server.providers.summarizers.replies import find_pairs
from recalld_server.providers.summarizers.selection import Selection
from recalld_server.providers.summarizers.sentences import is_closed, split_sentences
from recalld_server.providers.tokens import TokenCounter, longest_prefix
from recalld_server.runtime.background import off_loop
from recalld_server.speech.speakers import text_of


class DeterministicSummarizer:
    name = "deterministic"
    model = ""

    def __init__(self, count: TokenCounter) -> None:
        self._count = count

    async def summarize(
        self,
        entries: Sequence[Entry],
        kind: "SummaryKind.ValueType",
        max_tokens: int,
        *,
        spare_tokens: int = 0,
    ) -> str:
        """`spare_tokens` more are used only if replies and their questions take over half."""
        # Even a short summary takes milliseconds, and compaction writes one after another.
        return await off_loop(self._summarize, entries, kind, max_tokens, max_tokens + spare_tokens)

    async def close(self) -> None:
        """There is nothing to release."""

    def _summarize(
        self, entries: Sequence[Entry], kind: "SummaryKind.ValueType", target: int, limit: int
    ) -> str:
        count = self._count
        if not (quotes := read_quotes(entries, are_summaries=kind == SUMMARY_KIND_CONDENSED)):
            has_text = any(text_of(entry).strip() for entry in entries)
            note = "(only code or data)" if has_text else "(no text)"
            return note if count(note) <= target else "-"
        pairs, selection = list(find_pairs(quotes)), Selection(quotes, count)
        selection.take_pairs(pairs, limit)
        limit = min(limit, max(target, selection.spent + target // 2))
        selection.take_statements(limit)
        # A reply has a line of its own, where a later fold recognizes it again.
        line_ends = {side[-1] for pair in pairs for side in (pair.asked, pair.answer) if side}
        line_ends.update(pair.answer[0] - 1 for pair in pairs if pair.answer)
        # A tokenizer may count the whole higher than its parts.
        while chosen := sorted(index for group in selection.chosen for index in group):
            text = _render(quotes, chosen, line_ends)
            if count(text) <= limit:
                return text
            selection.chosen.pop()
        return _cut_to_fit(quotes[selection.best], target, count)


def without_quotes_from(summary: str, texts: Sequence[str]) -> str:
    """The summary less its sentences that occur verbatim in any of the texts.

    A reply and what it answers are removed together or not at all.
    """
    source = without_emphasis("\n".join(texts))
    quotes = read_quotes([Entry(content=summary)], are_summaries=True)
    needed: set[str] = set()
    for pair in find_pairs(quotes):
        both = [quotes[index].text for index in (*pair.asked, *pair.answer)]
        if not all(text in source for text in both):
            needed.update(both)
    remaining: list[str] = []
    day_line: list[str] = []
    changed = False
    for line in summary.split("\n"):
        if DAY_LINE.fullmatch(line):
            day_line = [line]
            continue
        rest = _line_without(line, source, needed)
        changed |= rest != line
        if rest or not line:
            remaining += [*day_line, rest]
            day_line = []
    return "\n".join(remaining).strip() if changed else summary


def _line_without(line: str, source: str, needed: Container[str]) -> str:
    at = speaker.end() if (speaker := SPEAKER.match(line)) else 0
    label, rest, changed = line[:at], "", False
    for sentence in split_sentences(line[at:]):
        end = line.index(sentence, at) + len(sentence)
        if without_emphasis(sentence) in source and sentence not in needed:
            changed = True
        else:
            rest += line[at:end]
        at = end
    if not changed:
        return line
    return label + rest.lstrip() if rest else ""


def _render(quotes: Sequence[Quote], chosen: Sequence[int], line_ends: Container[int]) -> str:
    lines: list[str] = []
    last, is_open = Quote("", "", ""), False
    for index in chosen:
        quote = quotes[index]
        is_prose = not (quote.is_call or quote.is_error)
        if quote.day and quote.day != last.day:
            lines.append(f"[{quote.day}]")
        goes_on = is_open and is_prose and index - 1 not in line_ends
        if goes_on and (quote.day, quote.speaker) == (last.day, last.speaker):
            lines[-1] += f" {quote.text}"
        else:
            lines.append(f"{quote.speaker}: {quote.text}")
        last, is_open = quote, is_prose and is_closed(quote.text) and index not in line_ends
    return "\n".join(lines)


def _cut_to_fit(quote: Quote, max_tokens: int, count: TokenCounter) -> str:
    """The start of a sentence. The date, then the speaker, give way if they'd take half."""
    for label in (_render([quote._replace(text="")], [0], set()), f"{quote.speaker}: ", ""):
        if 2 * count(label) <= max_tokens:
            text = longest_prefix(label + quote.text, max_tokens, count)
            if len(text) > len(label):
                return text
    return "-"
