"""Replaces the secrets in a text. Mask a text before it is cut: a piece of one can't be found."""

from recalld_server.text.memos import by_hash
from recalld_server.text.secrets.escapes import spans_under_escapes
from recalld_server.text.secrets.named import named_secrets
from recalld_server.text.secrets.shapes import Span, shaped_secrets

MASK = "[masked]"

_is_on = True


def set_masking(is_on: bool) -> None:
    """Applies --secrets to every text that this process masks. Called once, at the start."""
    global _is_on
    _is_on = is_on


def is_masking() -> bool:
    return _is_on


def secret_spans(text: str) -> list[Span]:
    """In order and apart. It takes linear time."""
    return list(_spans_unless_known(text)) if _is_on and text else []


def find_spans(text: str) -> list[Span]:
    spans: list[Span] = []
    for start, end in sorted(_find(text) + spans_under_escapes(text, _find)):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


# Most texts have no secret, and are masked several times.
_spans_unless_known = by_hash(find_spans, keeps=lambda spans: not spans)


def _find(text: str) -> list[Span]:
    # Lowering only ASCII keeps every position.
    lowered = text.encode(errors="replace").lower().decode()
    return shaped_secrets(text, lowered) + named_secrets(text, lowered)


def masked(text: str) -> str:
    return mask_spans(text, secret_spans(text))


def mask_spans(text: str, spans: list[Span]) -> str:
    pieces, position = [], 0
    for start, end in spans:
        pieces.append(text[position:start])
        position = end
    return MASK.join([*pieces, text[position:]]) if spans else text
