"""Search: which entries a request may see, and its hits as messages."""

from collections.abc import AsyncIterator
from functools import partial

from recalld.v1 import context_pb2 as api
from recalld.v1.common_pb2 import Entry, Session
from recalld_server.search.speakers import as_speakers_say_it
from recalld_server.db.pool import Database
from recalld_server.db.scopes import GENERATION
from recalld_server.errors import check_limit
from recalld_server.providers.embedders.service import EPOCH, Embeddings
from recalld_server.requests import checks
from recalld_server.runtime.background import off_loop_if
from recalld_server.search.corpus import Condition, Corpus, Selection
from recalld_server.search.engine import Batch, SearchEngine
from recalld_server.search.hits import fill_scores
from recalld_server.search.query import MATCH, read_query
from recalld_server.search.ranking.conversation import ConversationRanker
from recalld_server.search.text.snippets import Matcher
from recalld_server.sessions.drafts import text_to_embed
from recalld_server.sessions.entries import fill_entry
from recalld_server.sessions.session import SESSION_KEYS, scope_of
from recalld_server.settings import Settings

_MAX_ROLES = 64
_HEAVY_BYTES = 32 * 1024

ENTRIES = Corpus(
    table="entries",
    live="true",
    expires="NULL::timestamptz",
    features="t.slot, date_part('epoch', t.dated_at) AS time, t.speaker, t.speaker_last,"
    " 5 AS importance, t.traits",
    listing_score="0",
    listing_order="t.dated_at DESC",
    hit_columns=f"""(
        SELECT id FROM sessions WHERE org_id = %(org)s AND scope_id = t.scope_id
        AND base = t.key - mod(t.key, {SESSION_KEYS})
    ) AS session_id, (
        SELECT id FROM turns WHERE org_id = %(org)s AND scope_id = t.scope_id AND key = t.turn_key
    ) AS turn_id, t.anchor, t.calls IS NOT NULL AS calls""",
    ranker=ConversationRanker(),
    text_of=lambda body: text_to_embed(Entry.FromString(body)),
)

_HEAD = f"""
SELECT {EPOCH}, id, {GENERATION}, version, size FROM scopes s
WHERE org_id = %(org)s AND id = %(own)s
"""
_BASE = "(SELECT base FROM sessions WHERE org_id = %(org)s AND locator = {0}::uuid)"


def select_entries(named: Session, condition: Condition, *, whole_scope: bool) -> Selection:
    scope = scope_of(named)
    if not whole_scope:
        condition.add(
            f"t.key > {_BASE} AND t.key < {_BASE} + {SESSION_KEYS}", scope.locator(named.session_id)
        )
    return Selection(ENTRIES, scope.org, _HEAD, {"own": scope.id}, condition)


def read_filter(given: api.EntryFilter) -> Condition:
    condition = Condition()
    if given.roles:
        check_limit("filter.roles", len(given.roles), _MAX_ROLES, "roles")
        for place, role in enumerate(given.roles):
            checks.check_identifier(f"filter.roles[{place}]", role)
        condition.add("t.role = ANY({0}::text[])", list(given.roles))
    condition.add_time_range(given)
    if given.kind:
        checks.check_enum("filter.kind", given.kind, api.EntryKind)
        condition.add("t.depth = 0" if given.kind == api.ENTRY_KIND_MESSAGE else "t.depth > 0")
    return condition


class ConversationSearch:
    def __init__(self, db: Database, embeddings: Embeddings, engine: SearchEngine, settings: Settings) -> None:
        self._db = db
        self._embeddings = embeddings
        self._engine = engine
        self._settings = settings

    async def search(self, request: api.SearchRequest) -> AsyncIterator[api.SearchResponse]:
        selection = select_entries(
            request.session, read_filter(request.filter), whole_scope=not request.session.session_id
        )
        rephrase = partial(as_speakers_say_it, self._db, scope_of(request.session))
        query = await read_query(request, self._embeddings, self._settings, rephrase)
        matcher = Matcher(query.text, substrings=query.mode == MATCH)
        async for batch in self._engine.search(selection, query):
            heavy = sum(len(row[0]) for _, row in batch.hits) > _HEAVY_BYTES
            yield await off_loop_if(heavy, _to_reply, batch, matcher)


def _to_reply(batch: Batch, matcher: Matcher) -> api.SearchResponse:
    reply = api.SearchResponse(
        total=batch.total, degraded=batch.degraded, rerank_failed=batch.rerank_failed
    )
    for ranked, (body, session_id, turn_id, *_) in batch.hits:
        hit = reply.hits.add()
        fill_entry(hit.entry, body, ranked.key, session_id, turn_id)
        fill_scores(hit, ranked)
        hit.snippet = matcher.snippet(hit.entry.content)
    return reply
