"""Who said a message and what they said, as search, summaries and contexts must see it."""

from recalld.v1.common_pb2 import Entry
from recalld_server.sessions.recalled import without_recalled


def role_of(entry: Entry) -> str:
    return entry.effective_role or entry.role


def text_of(entry: Entry) -> str:
    return without_recalled(entry.content)
