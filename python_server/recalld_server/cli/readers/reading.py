"""What every format's reader is given."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from recalld_server.cli.readers.dates import Dates
from recalld_server.cli.readers.options import Options
from recalld_server.settings import Settings

# The labels of `left_out` that several formats share.
ABANDONED = "messages on abandoned branches"
BLANK_MESSAGES = "messages that are blank"
BLANK_NOTES = "notes that are blank"
MEDIA = "images and attached files, as only text is imported"
REASONING = "blocks of reasoning, which nobody said"
TOOL_DEFINITIONS = "definitions of tools, which are no part of a chat"


@dataclass(frozen=True)
class Reading:
    options: Options
    dates: Dates
    # The server's limits.
    limits: Settings
    # Counts all that is not imported, under a label that says what it is and why.
    left_out: Counter[str]

    def time(self, holder: dict[str, Any], key: str) -> datetime | None:
        return self.dates.read(key, holder[key]) if holder.get(key) else None

    def count_unread(self, holder: dict[str, Any], *read: str) -> None:
        """Counts the lists under the other keys, since any list may be someone's data."""
        for key, value in holder.items():
            if key not in read and isinstance(value, list) and value:
                label = f"items under {key[:40]!r}, a key that this format doesn't import"
                self.left_out[TOOL_DEFINITIONS if key == "tools" else label] += len(value)
