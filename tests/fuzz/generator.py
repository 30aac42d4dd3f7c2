"""Builds a message of any type from its descriptor."""

import base64
import json

from google.protobuf.descriptor import FieldDescriptor as Field

from recalld_server.requests.cursors import _checksum
from tests.fuzz import values, wire

# An ordinary message nearly always has these, and has any other field now and then.
_USUAL = {
    *("org_id", "user_id", "app_name", "session_id", "scope", "session", "id", "ids", "seconds"),
    *("memory", "memories", "turn", "messages", "entries", "content", "role", "query", "data"),
    *("media_type", "max_tokens", "key", "value", "policy", "threshold", "fresh_tail", "mode"),
    "limit",
    *("CreateStoreRequest.name", "DeleteStoreRequest.store_id", "SummarizeRequest.kind"),
}
_LIST_LENGTHS = [0, 5, 10, 11, 33]
_LONG_LIST_LENGTHS = [1000, 1001]
_DEPTHS = [15, 16, 30, 31, 32, 33, 34, 48, 49, 50, 300]
_POSITIONS = [
    *(0, 1, -1, 2**31, 2**32, 2**63 - 1, 2**63, 10**400, 1.5, True, None, {}, "", "a", "\0"),
    *("\ud83d", "\\", "é" * 9000, [], [""], ["a", "b"], ['"{', "NULL"], ["\0"], [1], [["a"]]),
    *(["1", "1"], ["-" + "9" * 18, "9" * 18], ["9" * 19, "1"]),
]


def sealed(request, payload):
    return _checksum(request, payload) + payload


def forged_cursor(chance, request):
    """Its checksum is right for the request, whatever it holds."""
    content = json.dumps(chance.choice(_POSITIONS)).encode()
    content = chance.choice([content] * 6 + [b"[" * 5000, b"9" * 5000, b"NaN", b"\xff\xfe", b""])
    payload = base64.urlsafe_b64encode(content).decode()
    payload = chance.choice([payload] * 9 + [payload[:-1], "é"])
    return sealed(request, payload)


class Generator:
    def __init__(self, chance):
        self._chance = chance
        # The share of values that are extreme.
        self.wildness = 0.0
        # The share of the less usual fields that are set.
        self.fullness = 0.25
        # Real identifiers, by the name of the field that takes them.
        self.known = {}

    def fill(self, message, depth=0):
        message.SetInParent()
        descriptor = message.DESCRIPTOR
        if descriptor.name == "Struct":
            for _ in range(self._chance.randint(0, 3)):
                key = values.extreme_text(self._chance) if self._wild() else self._label()
                self.fill(message.fields[key], depth + 1)
            return message
        if descriptor.name == "Value" and self._wild() and self._chance.random() < 0.3:
            return self._nest(message)
        if descriptor.oneofs and len(descriptor.oneofs[0].fields) > 1:
            choices = [f for f in descriptor.fields if depth < 7 or not f.message_type]
            fields = [] if self._wild() else [self._chance.choice(choices)]
        else:
            fields = [field for field in descriptor.fields if self._is_wanted(field)]
        for field in fields:
            self._set(message, field, depth)
        if self._wild() and self._chance.random() < 0.3:
            message.MergeFromString(wire.unknown_field(self._chance))
        return message

    def mutate(self, message):
        """Changes one field, somewhere within."""
        chance = self._chance
        present = [field for field, _ in message.ListFields()]
        field = chance.choice(present if present and chance.random() < 0.8 else _fields(message))
        value, roll = getattr(message, field.name), chance.random()
        is_plain = not (field.is_repeated or field.message_type)
        if field.message_type and not field.is_repeated and roll < 0.9:
            self.mutate(value)
        elif is_plain and field.type in (Field.TYPE_INT32, Field.TYPE_INT64) and roll < 0.4:
            setattr(message, field.name, value % 2**30 + chance.choice([-1, 1]))
        elif is_plain and roll < 0.8:
            setattr(message, field.name, values.extreme(chance, field))
        else:
            message.ClearField(field.name)
            if message.DESCRIPTOR.name != "Struct" and chance.random() < 0.6:
                self._set(message, field, 0)

    def _set(self, message, field, depth):
        if not field.is_repeated:
            if field.message_type:
                self.fill(getattr(message, field.name), depth + 1)
            else:
                setattr(message, field.name, self._scalar(field))
            return
        items, length = getattr(message, field.name), self._length(field)
        if field.message_type is message.DESCRIPTOR:
            # Filters within filters would multiply past the size that gRPC reads at all.
            length = min(length, 2 if depth < 3 else 0)
        if field.message_type and field.message_type.GetOptions().map_entry:
            for _ in range(min(length, 33)):
                key = values.extreme_text(self._chance) if self._wild() else self._label()
                items[key] = self._json()
        elif field.type == Field.TYPE_FLOAT and self._wild():
            items.extend([values.extreme(self._chance, field)] * length)
        elif not field.message_type:
            items.extend(self._scalar(field) for _ in range(min(length, 33)))
            items.extend(items[-1:] * (length - len(items)))
        else:
            for _ in range(min(length, 11 if depth < 2 else 2)):
                self.fill(items.add(), depth + 1)
            if depth < 2 and items and items[-1].ByteSize() < 500:
                # `extend` would parse the item, which may be nested too deeply for that.
                for _ in range(length - len(items)):
                    items.add().CopyFrom(items[-2])

    def _scalar(self, field):
        if self._wild():
            return values.extreme(self._chance, field)
        known = self.known.get(_full_name(field)) or self.known.get(field.name)
        return self._chance.choice(known) if known else values.ordinary(self._chance, field)

    def _length(self, field):
        if self._wild():
            long = self._chance.random() < 0.03
            return self._chance.choice(_LONG_LIST_LENGTHS if long else _LIST_LENGTHS)
        return values.DIMENSIONS if field.type == Field.TYPE_FLOAT else self._chance.randint(1, 3)

    def _is_wanted(self, field):
        usual = field.name in _USUAL or _full_name(field) in _USUAL
        return self._chance.random() < (1 - self.wildness / 2 if usual else self.fullness)

    def _nest(self, value):
        inner, as_list = value, self._chance.random() < 0.5
        for _ in range(self._chance.choice(_DEPTHS)):
            inner = inner.list_value.values.add() if as_list else inner.struct_value.fields["a"]
        inner.number_value = 1
        return value

    def _json(self):
        if self._wild():
            return values.extreme_text(self._chance)
        return self._chance.choice(["1", "null", '"a"', *values.PAYLOADS])

    def _label(self):
        return self._chance.choice("abc")

    def _wild(self):
        return self._chance.random() < self.wildness


def _fields(message):
    return list(message.DESCRIPTOR.fields)


def _full_name(field):
    return f"{field.containing_type.name}.{field.name}"
