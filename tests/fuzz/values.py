"""Field values: ordinary ones that let a call go deep, and extreme ones."""

import base64
import json
import math

from google.protobuf.descriptor import FieldDescriptor as Field

DIMENSIONS = 16
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)
_WORDS = [
    *("train", "invoice", "Ada", "garden.", "running", "ERR_4471", "café", "数据库迁移", "🙂"),
    *("yesterday", "last week", "in May 2024", "2024-05-08", "who?", "the", "\n# user", "**"),
]
_CALL = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
PAYLOADS = [
    json.dumps(payload)
    for payload in (
        {"role": "assistant", "content": None, "tool_calls": [_CALL, {**_CALL, "id": "c2"}]},
        {"role": "tool", "tool_call_id": "c1", "content": "found"},
        {"role": "tool", "tool_call_id": "c2", "content": ""},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c3", "name": "look"}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c3"}]},
        {"type": "function_call", "call_id": "c4", "name": "look", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c4", "output": "found"},
        {"role": "model", "parts": [{"functionCall": {"name": "look", "args": {}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "look", "response": {}}}]},
        [9007199254740993],
    )
]
_LABELS = ["a", "b", "c"]
_ORDINARY = {
    "app_name": ["desk"],
    "user_id": [*["u1"] * 10, "u2", ""],
    "session_id": [*["s1"] * 6, "s2", "s3"],
    "role": ["user", "user", "assistant", "assistant", "system", "tool"],
    "name": ["Ada", "Bo Li", "notes", "default", "ß"],
    "payload_json": PAYLOADS,
    "data": [PNG],
    "media_type": ["image/png"],
    "summarizer": ["deterministic"],
    "max_tokens": [1, 12, 30, 80, 300, 2000],
    "max_memories": [0, 3, 500],
    "request_id": [f"r{number}" for number in range(300)],
    "cursor": [""],
    "extra_stores": ["notes", "default", "absent"],
    **dict.fromkeys(["first_day", "last_day"], ("2024-05-08", "9999-12-31")),
    "Memory.id": [f"m{number}" for number in range(8)],
    "Turn.id": [f"t{number}" for number in range(60)],
    "ExpandRequest.id": range(1, 30),
    "Timestamp.seconds": [1_715_176_560, 1_600_000_000, 4_000_000_000, 4_000_000_000],
    "Duration.seconds": [1, 3600],
    "nanos": [0, 999_999_999],
    "index": [0],
    "revision": [0, 1, 1, 2],
    "limit": [1, 2, 3, 50],
    "offset": [0, 1, 5],
    "min_relevance": [-1, 0, 0.3],
    **dict.fromkeys(["tags", "key", "path", "prefix", "path_prefix", "string_value"], _LABELS),
}
_ORDINARY["roles"] = _ORDINARY["role"]
for _name in ("id", "ids", "supersedes"):
    _ORDINARY[_name] = _ORDINARY["Memory.id"]

_ODD_TEXT = [
    *("", " ", "\t\r\n", "\0", "a\0b", "\x7f\x1b[0m", "\u2028\u0085", "\ufeff", "\uffff"),
    *("\U0010ffff", "\u0301", "\u200d", "İıſẞ", "ﷺ", "𝕬", "½²٣", "!!!", "NULL", "null", "default"),
    *(
        "'",
        '"',
        "\\",
        "\\u0000",
        "\\x00",
        "%",
        "_",
        "%(org)s",
        "%s",
        "{0}",
        "{a,b}",
        "$1",
        "a & !b:*",
    ),
    *("'; SELECT 1; --", "../..", "```", "### summary 1", "mst_" + "0" * 32, "mem_" + "f" * 32),
    *("31 February 0000", "9999-12-31", "0001-01-01", "99999999999 years ago", "10000年13月"),
    *("{}", "[", "NaN", "1e999", '"\\ud83d"', '{"role":"\\u0000","content":"\\udc00"}'),
    *('{"role":7,"content":[[]],"tool_calls":{}}', "[" * 3000 + "]" * 3000, "9" * 5000),
]
_REPEATED_TEXT = ["a", "é", "𐐀", "ﷺ", "ΐ", "迁", " ", "\n", "\\", '"', "\x01", "a ", "a. ", "#"]
_LENGTHS = [127, 128, 129, 255, 256, 257, 2000, 2001, 8192, 8193]
_HUGE_LENGTHS = [2**16 + 1, 2**18, 2**20, 2**20 + 1]
_INT32 = [0, -1, 1, 2, 10, 11, 1000, 1001, 2**15, 100_000, 100_001, 10**9, 2**30]
_INT32 += [2**31 - 2, 2**31 - 1, -(2**31)]
_INT64 = [*_INT32, 2**31, 2**32, 2**32 + 1, 2**53 + 1, 2**62, 2**63 - 1, -(2**63)]
# The ends of Timestamp and Duration, and a step past each.
_INT64 += [-62_135_596_800, -62_135_596_801, 253_402_300_799, 253_402_300_800]
_INT64 += [315_576_000_000, 315_576_000_001]
_FLOATS = [0.0, -0.0, -1.0, 1.0, 1e-45, 1e-30, 3.4e38, -3.4e38, math.inf, -math.inf, math.nan]
_DOUBLES = [*_FLOATS, 5e-324, 1.7976931348623157e308, -1e308, 2.0**53, 2.0**63, 1e21]
_BYTES = [b"", b"\0", PNG[:8], PNG[:-1], b"GIF89a", b"\xff\xd8\xff", b"RIFF\0\0\0\0WEBP", PNG * 999]
_EXTREME = {
    Field.TYPE_INT32: _INT32,
    Field.TYPE_INT64: _INT64,
    Field.TYPE_ENUM: [0, -1, 3, 8, 99, 2**15, 2**31 - 1, -(2**31)],
    Field.TYPE_FLOAT: _FLOATS,
    Field.TYPE_DOUBLE: _DOUBLES,
    Field.TYPE_BOOL: [False, True],
    Field.TYPE_BYTES: _BYTES,
}


def sentence(chance):
    return " ".join(chance.choices(_WORDS, k=chance.choice([1, 2, 4, 12, 30])))


def ordinary(chance, field):
    if field.type == Field.TYPE_ENUM:
        return chance.choice(field.enum_type.values).number
    if known := _ORDINARY.get(f"{field.containing_type.name}.{field.name}"):
        return chance.choice(known)
    if known := _ORDINARY.get(field.name):
        is_text = field.type in (Field.TYPE_STRING, Field.TYPE_BYTES)
        if is_text == isinstance(known[0], str | bytes):
            return chance.choice(known)
    if field.type == Field.TYPE_STRING:
        return sentence(chance)
    if field.type in (Field.TYPE_FLOAT, Field.TYPE_DOUBLE):
        return chance.random()
    return chance.random() < 0.5 if field.type == Field.TYPE_BOOL else chance.randint(1, 8)


def extreme(chance, field):
    if field.type == Field.TYPE_STRING:
        return extreme_text(chance)
    return chance.choice(_EXTREME[field.type])


def extreme_text(chance):
    roll = chance.random()
    if roll < 0.55:
        return chance.choice(_ODD_TEXT)
    if roll < 0.7:
        return f"{sentence(chance)} {chance.choice(_ODD_TEXT)}"
    length = chance.choice(_LENGTHS)
    if roll < 0.8:
        # It doesn't compress, so it takes its full size in an index.
        start = chance.choice([0x20, 0x4E00, 0x20000])
        return "".join(map(chr, chance.choices(range(start, start + 0x3000), k=min(length, 2000))))
    length = chance.choice(_HUGE_LENGTHS) if roll > 0.998 else length
    return (chance.choice(_REPEATED_TEXT) * length)[:length]
