"""ChatGPT's conversations.json: each conversation is a tree, of which one branch was on screen."""

from collections import Counter
from typing import Any

from recalld import Message
from recalld_server.cli.readers.chats import ChatMessage, Conversation, names_of
from recalld_server.cli.readers.dates import Dates
from recalld_server.cli.readers.json_items import Item
from recalld_server.cli.readers.names import as_text
from recalld_server.cli.readers.problems import at
from recalld_server.requests.json_text import without_surrogates

_HIDDEN_TYPES = ("thoughts", "reasoning_recap", "user_editable_context", "model_editable_context")
_TEXT_KEYS = ("title", "url", "text", "result", "summary")


def read_tree(item: Item, dates: Dates, left_out: Counter[str]) -> Conversation:
    tree = item.value
    with at(item.place):
        conversation = Conversation(item.place, "", names_of(tree)[1])
        mapping = _object(tree, "mapping")
        branch = _branch(mapping, tree.get("current_node"))
        written = sum(bool(_object(mapping, node).get("message")) for node in mapping)
    if not mapping:
        return conversation
    places = {
        node: child.place
        for node, child in zip(mapping, item.child("mapping").children(), strict=True)
    }
    when = tree.get("create_time")
    for node in (node for node in branch if _object(mapping, node).get("message")):
        written -= 1
        place = places[node].inside(f"message {node[:60]}")
        with at(place):
            message = _object(mapping[node], "message")
            when = message.get("create_time") or when
            if not (text := _shown_text(message)):
                left_out["hidden, empty or reasoning messages"] += 1
                continue
            author = _object(message, "author")
            role, name = (as_text(key, author.get(key)) for key in ("role", "name"))
            timestamp = dates.read("create_time", when) if when else None
        shown = Message(role, without_surrogates(text), name=name, timestamp=timestamp)
        conversation.messages.append(ChatMessage(place, shown, role == "user"))
    left_out["messages on abandoned branches"] += written
    return conversation


def _object(holder: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(found := holder.get(key) or {}, dict):
        raise ValueError(f"{key[:60]} must be an object")
    return found


def _branch(mapping: dict[str, Any], current: Any) -> list[str]:
    """The nodes from the root to the current one. Where none is named, to the newest leaf."""
    parents = {node: as_text("parent", _object(mapping, node).get("parent")) for node in mapping}
    node = as_text("current_node", current)
    if parents and not node:
        inner = set(parents.values())
        if not (leaves := [node for node in reversed(parents) if node not in inner]):
            raise ValueError("the messages' parents form a loop")
        node = max(leaves, key=lambda leaf: _time_of(_object(mapping, leaf)))
    branch: dict[str, None] = {}
    while node:
        if node in branch:
            raise ValueError("the messages' parents form a loop")
        if node not in parents:
            if not branch:
                raise ValueError(f"current_node {node[:60]!r} is not in mapping")
            # Some exports name a root that they leave out. Any other gap would lose messages.
            if not all(parents.values()):
                raise ValueError(f"the parent {node[:60]!r} is not in mapping")
            break
        branch[node] = None
        node = parents[node]
    return list(reversed(branch))


def _time_of(node: dict[str, Any]) -> float:
    when = _object(node, "message").get("create_time")
    return when if isinstance(when, int | float) else 0


def _shown_text(message: dict[str, Any]) -> str:
    content = _object(message, "content")
    hidden = _object(message, "metadata").get("is_visually_hidden_from_conversation")
    if hidden or content.get("content_type") in _HIDDEN_TYPES:
        return ""
    parts = content.get("parts")
    texts = map(_part_text, parts if isinstance(parts, list) else [parts or content])
    return "\n".join(text for text in texts if text.strip())


def _part_text(part: Any) -> str:
    if not isinstance(part, dict):
        return as_text("a part", part)
    if part.get("content_type") == "image_asset_pointer":
        return "[image]"
    return "\n".join(part[key] for key in _TEXT_KEYS if part.get(key) and type(part[key]) is str)
