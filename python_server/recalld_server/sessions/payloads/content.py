"""The `content` field that OpenAI and Anthropic share: text, or a list of typed parts."""

from recalld_server.sessions.payloads.rendering import (
    MAX_DEPTH,
    JsonObject,
    lines,
    marker,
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
    if all(isinstance(part, dict) and _is_part(part) for part in parts):
        return content_text(parts)
    return render_value(result)


def _is_part(part: JsonObject) -> bool:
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
