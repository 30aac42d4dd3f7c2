"""Messages as binary protobuf, for any transport."""

from google.protobuf.message import DecodeError, Message

from recalld_server.errors import invalid


class Binary:
    async def decode(self, data: bytes, request_type: type[Message]) -> Message:
        try:
            return request_type.FromString(data)
        except DecodeError:
            problem = "must be well-formed protobuf, with UTF-8 text and metadata of limited depth"
            raise invalid("the request", problem) from None

    async def encode(self, reply: Message) -> bytes:
        return reply.SerializeToString()
