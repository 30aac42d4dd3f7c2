"""Images: checked against their type, described in replies, and sent only on request."""

import hashlib

import pytest

from tests.memories.helpers import PNG, get, image, remember
from tests.support.api import refused

FORMATS = {
    "image/png": PNG + b"pixels",
    "image/jpeg": b"\xff\xd8\xff\xe0pixels",
    "image/gif": b"GIF89apixels",
    "image/webp": b"RIFF\n\0\0\0WEBPpixels",
}


@pytest.mark.parametrize("media_type", FORMATS)
def test_the_bytes_must_agree_with_the_media_type(api, scope, media_type):
    for data in [b"", b"RIFF\0\0\0\0WAVE", *FORMATS.values()]:
        if data == FORMATS[media_type]:
            remember(api, scope, id="m", parts=[image(data, media_type)])
            continue
        with refused("INVALID_ARGUMENT", "INVALID_FIELD", "parts[0].image.data", media_type):
            remember(api, scope, id="m", parts=[image(data, media_type)])
    found = api.GetImage(scope=scope, id="m").image
    assert (found.data, found.media_type) == (FORMATS[media_type], media_type)


def test_replies_describe_images_and_hold_their_bytes_only_on_request(any_path, scope):
    api, one, two = any_path, PNG + b"1", PNG + b"22"
    parts = [image(one), {"text": "between"}, image(two), image(one)]
    written = remember(api, scope, id="m", parts=parts, importance=9)
    remember(api, scope, id="plain")
    for memory in (written, get(api, scope, "m"), api.recall(scope)[0].memory):
        described = memory.parts[2].image
        assert (described.data, described.size_bytes) == (b"", len(two))
        assert described.sha256 == hashlib.sha256(two).hexdigest()
    hits = api.recall(scope, include_images=True)
    assert [hit.memory.id for hit in hits] == ["m", "plain"]
    for memory in (get(api, scope, "m", include_images=True), hits[0].memory):
        assert [part.text or part.image.data for part in memory.parts] == [one, "between", two, one]


def test_an_image_is_named_by_its_place_among_a_revisions_images(api, scope):
    remember(api, scope, id="m", parts=[{"text": "a"}, image(PNG + b"1"), image(PNG + b"2")])
    remember(api, scope, id="m", parts=[image(PNG + b"3")])

    def last_byte(**fields):
        return api.GetImage(scope=scope, id="m", **fields).image.data[-1:]

    assert last_byte() == last_byte(revision=2) == b"3"
    assert last_byte(revision=1, index=1) == b"2"
    for missing in ({"index": 1}, {"revision": 1, "index": 2}, {"revision": 3}):
        with refused("NOT_FOUND", "IMAGE_NOT_FOUND"):
            last_byte(**missing)
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "index"):
        last_byte(index=-1)
