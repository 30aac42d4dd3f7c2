"""What this process worked out for a session's last prompt, since the next one repeats most of it.

Nothing here is trusted by itself. Messages are used only while the session's row shows that none
was changed or removed, and a recalled line only if its row, read afresh, is the same.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from cachetools import TTLCache

from recalld_server.context.prompts.lines import Written
from recalld_server.context.prompts.plan import Line, MessagesVersion
from recalld_server.context.prompts.steps import ReadEntry
from recalld_server.db.derived import DERIVED_VERSION
from recalld_server.db.pool import Database
from recalld_server.db.scopes import GENERATION
from recalld_server.db.values import array
from recalld_server.sessions.session import LIVE_SESSION, SessionRef
from recalld_server.settings import MIB
from recalld_server.text.memos import Memo

_MOST_BYTES, _SECONDS = 64 * MIB, 600
# A text is held as an entry, as parts and as Markdown, with the objects around those.
_COPIES, _BYTES_OF_ITEM = 3, 5000
# For each message that an entry gives after its first. It may hold thousands of results.
_BYTES_OF_MESSAGE = 1500

_VERSIONS = f"""
SELECT replace(s.locator::text, '-', ''), (
    SELECT {GENERATION} FROM scopes s WHERE s.org_id = %(org)s AND s.id = scope_id
), s.base, s.epoch FROM sessions s
WHERE s.org_id = %(org)s AND s.locator = ANY(%(locators)s::uuid[]) AND {LIVE_SESSION}
"""


@dataclass(frozen=True, slots=True)
class Cached:
    version: MessagesVersion | None
    # As in a plan.
    settings: dict[int, str]
    entries: dict[int, ReadEntry] = field(default_factory=dict)
    written: dict[Line, Written] = field(default_factory=dict)
    summarized: Memo = field(default_factory=Memo)

    def size(self) -> int:
        held = [own.size for own in self.entries.values()]
        held += [own.item.ByteSize() for own in self.written.values()]
        further = sum(max(len(own.messages) - 1, 0) for own in self.entries.values())
        objects = _BYTES_OF_ITEM * (len(held) + 1) + _BYTES_OF_MESSAGE * further
        return _COPIES * sum(held) + objects + self.summarized.nbytes


class WindowCache:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._cached: TTLCache[SessionRef, Cached] = TTLCache(
            _MOST_BYTES, _SECONDS, getsizeof=Cached.size
        )

    def take(
        self, session: SessionRef, version: MessagesVersion | None, settings: dict[int, str]
    ) -> Cached:
        cached = self._cached.pop(session, None)
        is_valid = cached and (cached.version, cached.settings) == (version, settings)
        return cached if cached and is_valid else Cached(version, settings)

    def put(self, session: SessionRef, cached: Cached) -> None:
        # An upgrade derives an outdated message again without a change to its session's row.
        derived = (own.stored.derived_version for own in cached.entries.values())
        if min(derived, default=DERIVED_VERSION) >= DERIVED_VERSION:
            # The cache refuses one that is too large.
            with suppress(ValueError):
                self._cached[session] = cached

    async def drop_changed(self) -> None:
        """So that removed text doesn't stay in memory until its session's next prompt."""
        self._cached.expire()
        by_org: dict[str, list[SessionRef]] = defaultdict(list)
        for session in self._cached:
            by_org[session.scope.org].append(session)
        for org, sessions in by_org.items():
            params = {"org": org, "locators": array(own.locator for own in sessions)}
            current = {row[0]: row[1:] for row in await self._db.rows(_VERSIONS, params)}
            for session in sessions:
                if cached := self._cached.get(session):
                    # Lines have many sources, and are soon written again.
                    cached.written.clear()
                    if cached.version != current.get(session.locator):
                        self._cached.pop(session, None)
