"""What must not be shown of a user's messages in an app, and what only as outdated."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from recalld.v1.common_pb2 import Entry
from recalld_server.db.pool import Executor
from recalld_server.db.scopes import ScopeRef
from recalld_server.memories.marks import marked_messages
from recalld_server.memories.sources import source_locator
from recalld_server.profile.hidden import read_hidden, without_hidden
from recalld_server.sessions.identity import Identities
from recalld_server.text.secrets.masking import masked


@dataclass(frozen=True, slots=True)
class Withheld:
    scope: ScopeRef
    hidden: frozenset[str] = frozenset()
    # By source locator, whether a memory of the message was forgotten, or else only superseded.
    marks: Mapping[str, bool] = field(default_factory=dict)
    # Empty if there are no marks.
    identities: Identities = field(default_factory=Identities)

    @classmethod
    async def read(cls, db: Executor, scope: ScopeRef) -> "Withheld":
        marks = await marked_messages(db, scope.org, scope.user)
        identities = await Identities.read(db, scope) if marks else Identities()
        hidden = frozenset(await read_hidden(db, scope))
        return cls(scope, hidden, marks, identities)

    def marks_on(self, session_id: str, entry_id: int) -> tuple[bool, bool]:
        """Whether it is forgotten, and whether outdated. A message and its copies share marks."""
        if not self.marks:
            return False, False
        found = {
            self.marks.get(source_locator(self.scope, self.scope.app or "", name, entry_id))
            for name in self.identities.holders(session_id, entry_id)
        }
        return True in found, False in found

    def hides(self, text: str) -> bool:
        return without_hidden(text, self.hidden) != text

    def quotable(self, entry: Entry, into_session: str) -> bool:
        """False if the message may not be quoted. Otherwise it is marked, masked and cut."""
        forgotten, entry.outdated = self.marks_on(entry.session_id, entry.id)
        if forgotten or entry.session_id == into_session:
            return not forgotten
        whole = entry.content, entry.tool_output = masked(entry.content), masked(entry.tool_output)
        left = tuple(without_hidden(text, self.hidden) for text in whole)
        if left == whole:
            return True
        entry.content, entry.tool_output = left
        entry.truncated = True
        return any(left)
