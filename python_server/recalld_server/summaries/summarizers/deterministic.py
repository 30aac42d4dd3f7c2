"""Summarizes without a model, by quoting the most informative sentences.

[2023-05-08]
user: I moved to Lisbon in March. The rent is 900 euros.
assistant: [called find_order]
assistant: I can refund $240.
user: No, wait. Don't.
"""

from collections.abc import Sequence
from datetime import tzinfo
from operator import call

from recalld.v1.common_pb2 import Entry
from recalld.v1.summarizer_pb2 import SUMMARY_KIND_CONDENSED, SummaryKind
from recalld_server.background import off_loop
from recalld_server.messages.masking import masked_words
from recalld_server.messages.speakers import as_spoken, text_of
from recalld_server.providers.tokens import TokenCounter
from recalld_server.summaries.summarizers import cues
from recalld_server.summaries.summarizers.base import BUILT_IN, LEFT_OUT
from recalld_server.summaries.summarizers.prose import on_one_line, without_emphasis
from recalld_server.summaries.summarizers.quotes import Quote, read_quotes
from recalld_server.summaries.summarizers.replies import LOST, Replies
from recalld_server.summaries.summarizers.selection import Selection
from recalld_server.summaries.summarizers.sentences import is_closed
from recalld_server.text.memos import Apply

_LEAST_REFUSAL_TOKENS = 200


class DeterministicSummarizer:
    name = BUILT_IN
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
        entries = list(map(masked_words, entries))
        quotes = read_quotes(entries, are_summaries=kind == SUMMARY_KIND_CONDENSED)
        if text := _write(quotes, target, limit, self._count, is_stored=True):
            return text
        if quotes:
            users = [quote for quote in quotes if quote.role == "user"]
            note = f"{(users or quotes)[-1].role or quotes[-1].speaker}: {LEFT_OUT}"
        else:
            has_text = any(text_of(entry).strip() for entry in entries)
            note = "(only code or data)" if has_text else "(no text)"
        return note if self._count(note) <= limit else "-"


def summarize_within(
    entries: Sequence[Entry],
    max_tokens: int,
    count: TokenCounter,
    zone: tzinfo,
    apply: Apply = call,
) -> str:
    """Quotes stored summaries and messages, oldest first, in `max_tokens`. "" if nothing fits.

    Each summary has an equal share of the room, and the messages together have one. A model's
    summary that fits its share is kept whole.
    """
    shares = sum(entry.depth > 0 for entry in entries) + any(not entry.depth for entry in entries)
    quotes = read_quotes(
        [masked_words(as_spoken(entry)) for entry in entries],
        zone=zone,
        keeps_whole=lambda text: count(text) * shares <= max_tokens,
        apply=apply,
    )
    return _write(quotes, max_tokens, max_tokens, count, apply=apply)


def shortened(summary: Entry, max_tokens: int, count: TokenCounter) -> str:
    """The summary's most important groups of quotes, in `max_tokens`. "" if none fits."""
    text = Entry(depth=1, content=summary.content)
    is_prose = summary.summary.summarizer not in ("", BUILT_IN)
    text.summary.summarizer = summary.summary.summarizer if is_prose else ""
    return _write(read_quotes([text]), max_tokens, max_tokens, count, is_stored=True)


def _write(
    quotes: Sequence[Quote],
    target: int,
    limit: int,
    count: TokenCounter,
    *,
    is_stored: bool = False,
    apply: Apply = call,
) -> str:
    if not quotes:
        return ""
    replies = Replies(quotes)
    selection = Selection(quotes, replies, count, apply)
    people = [at for at, quote in enumerate(quotes) if quote.is_person]
    # It may answer or take back the end of the summary before, so a later fold must see its place.
    opening = [at for at in people[:1] if is_stored and quotes[at].leans]
    kept = [at for at, quote in enumerate(quotes) if quote.is_kept]
    refusals = [at for at in people[::-1] if quotes[at].leans and cues.refuses(quotes[at].text)]
    decisions = [at for at in people if cues.decides(quotes[at].text[: cues.BRIEF])]
    selection.take_each(
        kept + refusals, min(limit, max(limit - target // 2, _LEAST_REFUSAL_TOKENS))
    )
    # A long chat has enough short answers to leave no room for facts.
    selection.take_each(
        sorted(replies.answers + decisions + opening)[::-1], limit - target * 2 // 3
    )
    room = min(limit, max(target, selection.spent + target // 2))
    selection.take_statements(room)

    def written() -> str:
        chosen = {index for group in selection.chosen for index in group}
        marks = {at: quotes[at]._replace(text=LEFT_OUT, speaker=quotes[at].role) for at in opening}
        return _render(
            [quotes[at] if at in chosen else marks[at] for at in sorted(chosen | {*marks})]
        )

    # The whole mostly costs less than its parts, which leaves room for more.
    selection.spent = count(written())
    selection.take_statements(room if selection.chosen else limit)
    # It may also cost more. No group needs a later one.
    while selection.chosen and count(text := written()) > limit:
        selection.chosen.pop()
    return text if selection.chosen else ""


def without_quotes_from(summary: str, texts: Sequence[str]) -> str:
    """The summary less its quotes that occur verbatim in any of the texts.

    A quote stays if one that stays may not be shown without it.
    """
    source = without_emphasis("\n".join([*texts, *map(on_one_line, texts)]))
    quotes = read_quotes([Entry(content=summary)], are_summaries=True)
    staying = [at for at, quote in enumerate(quotes) if without_emphasis(quote.text) not in source]
    # A model's prose is no list of quotes.
    if len(staying) == len(quotes) or any(quote.role == "summary" for quote in quotes):
        return summary
    kept = set(Replies(quotes).to_show(at for at in staying if quotes[at].text != LEFT_OUT))
    return _render([quotes[at] for at in sorted(kept - {LOST})])


def _render(quotes: Sequence[Quote]) -> str:
    lines: list[str] = []
    last, is_open = Quote("", "", ""), False
    for quote in quotes:
        is_prose = not (quote.is_call or quote.is_error or quote.is_kept or quote.text == LEFT_OUT)
        # A person's message has a line of its own, where a later fold finds it again.
        goes_on = quote.message == last.message or not quote.is_person
        if quote.day and quote.day != last.day:
            lines.append(f"[{quote.day}]")
        if (
            is_open
            and is_prose
            and goes_on
            and (quote.day, quote.speaker) == (last.day, last.speaker)
        ):
            lines[-1] += f" {quote.text}"
        else:
            lines.append(f"{quote.speaker}: {quote.text}")
        last, is_open = quote, is_prose and is_closed(quote.text)
    return "\n".join(lines)
