"""Messages as JSON and as binary protobuf, by the codec names of the Connect protocol."""

import json
from typing import Any

from connectrpc.compat import google_protobuf_json_codec
from google.protobuf.json_format import MessageToDict, ParseError
from google.protobuf.message import DecodeError, Message

from recalld_server.errors import invalid

_SHOWN_CHARS = 600
_STRICT_JSON = google_protobuf_json_codec(ignore_unknown_fields=False)


class Json:
    name = "json"

    @staticmethod
    def decode(data: bytes, request_type: type[Message]) -> Message:
        try:
            request: Message = _STRICT_JSON.decode(data, request_type)
        except (ParseError, UnicodeError) as error:
            problem = " ".join(str(error)[:_SHOWN_CHARS].split())
            problem = problem.encode(errors="backslashreplace").decode()
            raise invalid("the request", f"is not valid: {problem}") from None
        return request

    @staticmethod
    def encode(reply: Message) -> bytes:
        """On one line, with the field names that the protos and the docs use."""
        fields = MessageToDict(
            reply, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
        )
        return json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode()


class Binary:
    name = "proto"

    @staticmethod
    def decode(data: bytes, request_type: type[Message]) -> Message:
        try:
            return request_type.FromString(data)
        except DecodeError:
            problem = "must be well-formed protobuf, with UTF-8 text and metadata of limited depth"
            raise invalid("the request", problem) from None

    @staticmethod
    def encode(reply: Message) -> bytes:
        return reply.SerializeToString()


class Unparsed:
    """Makes connectrpc pass bytes along, so that the gate checks the key before it parses them."""

    def __init__(self, name: str) -> None:
        self._name = name

    def name(self) -> str:
        return self._name

    def encode(self, message: bytes) -> bytes:
        return message

    def decode(self, data: bytes | bytearray, message_class: Any) -> bytes:
        return bytes(data)
