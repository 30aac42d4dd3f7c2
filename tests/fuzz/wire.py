"""Bytes that no protobuf library would send."""

_VARINT, _LENGTH_DELIMITED, _START_GROUP, _END_GROUP = 0, 2, 3, 4
_UNUSED_NUMBER = 1999


def _varint(number):
    rest, low = divmod(number, 128)
    return bytes([low | 128]) + _varint(rest) if rest else bytes([low])


def _tag(number, wire_type):
    return _varint(number << 3 | wire_type)


def _delimited(number, content):
    return _tag(number, _LENGTH_DELIMITED) + _varint(len(content)) + content


def _groups(depth):
    return _tag(_UNUSED_NUMBER, _START_GROUP) * depth + _tag(_UNUSED_NUMBER, _END_GROUP) * depth


def unknown_field(chance):
    """Well formed, as from a client with newer protos."""
    return chance.choice(
        [
            _tag(_UNUSED_NUMBER, _VARINT) + _varint(2**64 - 1),
            _delimited(2**29 - 1, chance.randbytes(20)),
            _groups(3),
        ]
    )


def damaged(chance, data):
    at, number = chance.randint(0, len(data)), chance.randint(1, 6)
    return chance.choice(
        [
            data[:at],
            data[at:],
            data + data,
            data[:at] + chance.randbytes(1) + data[at + 1 :],
            chance.randbytes(chance.randint(0, 40)),
            data + _tag(number, chance.randrange(8)) + chance.randbytes(chance.choice([1, 4, 8])),
            data + _tag(number, _LENGTH_DELIMITED) + _varint(2**31 - 1),
            data + _tag(number, _VARINT) + b"\xff" * 11,
            data + _delimited(number, chance.choice([b"\xff", b"\xed\xa0\xbd", b"\xc0\x80"])),
            data + _groups(chance.choice([99, 100, 101, 5000])),
        ]
    )
