"""A tool's result as parts."""

from recalld_server.sessions.payloads import unknown
from recalld_server.sessions.payloads.content import content_text, is_media, is_part, media_in
from recalld_server.sessions.payloads.parts import Image, Text
from recalld_server.sessions.payloads.rendering import JsonObject, render_value


def result_parts(result: object) -> list[Text | Image]:
    """Content if it is made of parts, and otherwise the tool's own data."""
    parts = result if isinstance(result, list) else [result]
    typed = [part for part in parts if isinstance(part, dict) and is_part(part)]
    return [result_part(p) for p in typed] if typed == parts else [Text(render_value(result))]


def result_part(part: JsonObject) -> Text | Image:
    return media_in(part) if is_media(part) else Text(content_text(part) or unknown.text_in(part))
