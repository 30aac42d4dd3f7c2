"""Images are checked, then kept apart from the memory that describes them."""

import hashlib
import re
from collections.abc import Iterable, Mapping

from recalld.v1.memory_pb2 import Image, Memory
from recalld_server.db.pool import Executor
from recalld_server.errors import check_limit, invalid
from recalld_server.settings import Settings

_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF.{4}WEBP", re.DOTALL),
}

_SAVE = """
INSERT INTO memory_images (org_id, scope_id, key, sha256, data)
SELECT %(org)s, %(scope)s, *
FROM unnest(%(keys)s::bigint[], %(hashes)s::text[], %(data)b::bytea[])
ON CONFLICT DO NOTHING
"""
_LOAD = """
SELECT sha256, data FROM memory_images
WHERE org_id = %(org)s AND scope_id = %(scope)s AND key = %(key)s
AND sha256 = ANY(%(hashes)s::text[])
"""


def images_of(memory: Memory) -> list[Image]:
    return [part.image for part in memory.parts if part.HasField("image")]


def take_images(field: str, memory: Memory, settings: Settings) -> dict[str, bytes]:
    """Checks the memory's images and replaces their bytes with a description. Returns the bytes."""
    images = images_of(memory)
    check_limit(f"{field}.parts", len(images), settings.max_images, "images")
    taken, total = {}, 0
    for place, part in enumerate(memory.parts):
        if not part.HasField("image"):
            continue
        image, name = part.image, f"{field}.parts[{place}].image"
        data = image.data
        as_base64 = (len(data) + 2) // 3 * 4
        check_limit(f"{name}.data", as_base64, settings.max_image_bytes, "bytes as base64")
        if image.media_type not in _SIGNATURES:
            kinds = ", ".join(_SIGNATURES)
            raise invalid(f"{name}.media_type", f"must be one of {kinds}", image.media_type)
        if not _SIGNATURES[image.media_type].match(data):
            raise invalid(f"{name}.data", f"must be the bytes of an {image.media_type}", data[:12])
        total += as_base64
        image.size_bytes, image.sha256 = len(data), hashlib.sha256(data).hexdigest()
        image.ClearField("data")
        taken[image.sha256] = data
    check_limit(f"{field}.parts", total, settings.max_memory_image_bytes, "image bytes as base64")
    return taken


async def save_images(
    db: Executor, scope: Mapping[str, str], images: Iterable[tuple[int, str, bytes]]
) -> None:
    """Stores each image under its memory's key and its hash."""
    if columns := list(map(list, zip(*images, strict=True))):
        await db.rows(
            _SAVE, {**scope, "keys": columns[0], "hashes": columns[1], "data": columns[2]}
        )


async def load_images(
    db: Executor, scope: Mapping[str, str], key: int, images: list[Image]
) -> bool:
    """Fills in the images' bytes. False if their memory was purged a moment ago."""
    if not images:
        return True
    hashes = [image.sha256 for image in images]
    found: dict[str, bytes] = dict(await db.rows(_LOAD, {**scope, "key": key, "hashes": hashes}))
    for image in images:
        image.data = found.get(image.sha256, b"")
    return all(sha256 in found for sha256 in hashes)
