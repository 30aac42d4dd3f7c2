"""The messages that a memory came from: checked, merged and looked up."""

import time
from collections.abc import Iterable, Sequence

from recalld.v1.memory_pb2 import MemorySource
from recalld_server.db.pool import Executor
from recalld_server.db.scopes import ScopeRef
from recalld_server.db.values import array, digest
from recalld_server.errors import check_limit, invalid
from recalld_server.requests import checks
from recalld_server.requests.caller import DEFAULT
from recalld_server.sessions.session import MAX_ENTRY_ID

MAX_SOURCES = 200

_SUPERSEDED = """
SELECT t.scope_id, t.superseded_by_id, replace(message::text, '-', '')
FROM scopes s
JOIN memories t ON t.org_id = s.org_id AND t.scope_id = s.id,
unnest(t.source_locators) message
WHERE s.org_id = %(org)s AND s.user_id = %(user)s AND s.user_id <> '' AND t.org_id = %(org)s
AND t.source_locators IS NOT NULL AND t.superseded_by_id IS NOT NULL
AND (t.expires_at > to_timestamp(%(now)s)) IS NOT FALSE
AND message = ANY(%(messages)s::uuid[])
"""
# A statement of its own: as a join, it scans the whole org when the table's statistics are stale.
_SOURCES_OF = """
SELECT t.scope_id, t.id, replace(message::text, '-', '')
FROM memories t, unnest(t.source_locators) message
WHERE t.org_id = %(org)s AND t.locator = ANY(%(locators)s::uuid[])
"""


def read_sources(field: str, given: Sequence[MemorySource]) -> list[MemorySource]:
    """Checks their form, fills in the default app and drops repeats."""
    check_limit(field, len(given), MAX_SOURCES, "sources")
    for place, source in enumerate(given):
        name = f"{field}[{place}]"
        checks.check_identifier(f"{name}.app_name", source.app_name)
        checks.check_identifier(f"{name}.session_id", source.session_id, required=True)
        checks.check_range(f"{name}.entry_id", source.entry_id, 1, MAX_ENTRY_ID)
    return distinct_sources(given)


def check_has_user(field: str, sources: Sequence[MemorySource], user: str) -> None:
    if sources and not user:
        raise invalid(field, "must be empty in an org-wide memory: they name a user's messages")


def distinct_sources(sources: Iterable[MemorySource]) -> list[MemorySource]:
    names = dict.fromkeys((s.app_name or DEFAULT, s.session_id, s.entry_id) for s in sources)
    return [
        MemorySource(app_name=app, session_id=session_id, entry_id=entry_id)
        for app, session_id, entry_id in names
    ]


def source_locator(scope: ScopeRef, app: str, session_id: str, entry_id: int) -> str:
    """What `memories.source_locators` holds for a message of the scope's user."""
    return digest("source", scope.org, scope.user, app, session_id, str(entry_id))


def source_locators(scope: ScopeRef, sources: Iterable[MemorySource]) -> list[str] | None:
    return [source_locator(scope, s.app_name, s.session_id, s.entry_id) for s in sources] or None


async def outdated_messages(
    db: Executor, scope: ScopeRef, messages: Sequence[tuple[str, int]]
) -> set[tuple[str, int]]:
    """Which of an app scope's messages, as (session id, entry id), a superseded memory came from.

    Every store counts. A message that the memory's successor also came from is not outdated.
    """
    if not (messages and scope.user):
        return set()
    by_locator = {source_locator(scope, scope.app or "", *message): message for message in messages}
    params = {"org": scope.org, "user": scope.user, "now": time.time()}
    if not (found := await db.rows(_SUPERSEDED, {**params, "messages": array(by_locator)})):
        return set()
    successors = {ScopeRef(scope.org, scope_id).locator(name) for scope_id, name, _ in found}
    still_cited = await db.rows(_SOURCES_OF, {"org": scope.org, "locators": array(successors)})
    return {by_locator[message] for _, _, message in set(found) - set(still_cited)}
