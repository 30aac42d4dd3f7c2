"""The `content` field that OpenAI and Anthropic share: text, or a list of typed parts."""

from recalld_server.sessions.payloads.parts import Image, Text
from recalld_server.sessions.payloads.rendering import (
    MAX_DEPTH,
    JsonObject,
    lines,
    marker,
    media_kind,
    object_at,
    render_value,
    text_at,
)

_MEDIA = {
    "image": "image",
    "image_url": "image",
    "input_image": "image",
    "computer_screenshot": "image",
    "audio": "audio",
    "input_audio": "audio",
    "output_audio": "audio",
    "input_video": "video",
    "file": "file",
    "input_file": "file",
    "container_upload": "file",
}
_ALL_MEDIA = {
    **_MEDIA,
    "video": "video",
    **dict.fromkeys(("image-data", "image-url", "image-file-id"), "image"),
    **dict.fromkeys(("media", "file-data", "file-url", "file-id"), "file"),
}
# The readable fields of text parts and of the results of the providers' own tools.
_TEXT_FIELDS = (
    "title",
    "url",
    "filename",
    "text",
    "refusal",
    "stdout",
    "stderr",
    "logs",
    "tool_name",
    "error_code",
    "error_message",
)
_NESTING_FIELDS = ("content", "tool_references", "lines")
# How each kind of image starts in base64.
_SIGNATURES = {
    "iVBORw": "image/png",
    "/9j/": "image/jpeg",
    "_9j_": "image/jpeg",
    "R0lGOD": "image/gif",
    "UklGR": "image/webp",
}


def content_text(content: object, depth: int = MAX_DEPTH) -> str:
    if depth == 0:
        return "…"
    if isinstance(content, list):
        return lines(*(content_text(part, depth - 1) for part in content))
    if isinstance(content, dict):
        return _part_text(content, depth - 1)
    return render_value(content)


def result_text(result: object) -> str:
    """A tool's result: content if it is made of parts, and otherwise the tool's own data."""
    parts = result if isinstance(result, list) else [result]
    if all(isinstance(part, dict) and is_part(part) for part in parts):
        return content_text(parts)
    return render_value(result)


def is_media(part: JsonObject) -> bool:
    return text_at(part, "type") in _ALL_MEDIA


def media_in(part: JsonObject) -> Text | Image:
    """A marker stands for other media, and for an image that only its provider can fetch."""
    kind = _ALL_MEDIA[text_at(part, "type")]
    source = object_at(part, "source", "image_url", "data") or part
    media_type = text_at(source, "media_type", "mime_type", "mimeType", "mediaType")
    # The Vercel AI SDK 7 has the type outside the object that holds the data.
    media_type = media_type or text_at(part, "mediaType")
    if kind == "file":
        kind = media_kind(media_type)
    given = text_at(source, "url", "uri", "image_url", "image", "data", "base64")
    if kind == "image" and (image := image_from(given, media_type)):
        return image
    name = text_at(part, "filename") or text_at(object_at(part, "file"), "filename")
    return Text(lines(marker(kind, name), text_at(part, "transcript")))


def image_from(source: str, media_type: str = "") -> Image | None:
    """`source` is a URL, a data URL or base64."""
    if source.startswith("data:"):
        header, _, source = source.partition(",")
        if not header.endswith(";base64"):
            return None
        media_type = header.removeprefix("data:").partition(";")[0] or media_type
    elif ":" in source[:32]:
        return Image(media_type, url=source)
    if not source:
        return None
    if media_type.partition("/")[2] in ("", "*"):
        media_type = next((t for start, t in _SIGNATURES.items() if source.startswith(start)), "")
    # Pydantic writes bytes in the URL-safe alphabet, which only Gemini takes.
    return Image(media_type, source.replace("-", "+").replace("_", "/")) if media_type else None


def is_part(part: JsonObject) -> bool:
    kind = text_at(part, "type")
    return (
        kind in _MEDIA
        or kind in ("text", "document", "tool_reference")
        or kind.endswith(("_text", "_result", "_error"))
    )


def _part_text(part: JsonObject, depth: int) -> str:
    kind = text_at(part, "type")
    if kind in _MEDIA:
        name = text_at(part, "filename") or text_at(object_at(part, "file"), "filename")
        return lines(marker(_MEDIA[kind], name), text_at(part, "transcript"))
    if kind == "document":
        source = object_at(part, "source")
        body = source.get("data" if source.get("type") == "text" else "content")
        return lines(marker("file", text_at(part, "title")), content_text(body, depth))
    if part.get("file_type") in ("image", "pdf"):
        return marker("image" if part["file_type"] == "image" else "file")
    return lines(
        *(text_at(part, name) for name in _TEXT_FIELDS if name in part),
        *(content_text(part[name], depth) for name in _NESTING_FIELDS if name in part),
    )
