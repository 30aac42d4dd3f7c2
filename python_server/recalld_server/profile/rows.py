"""Sentences to and from their table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from recalld_server.background import run_by_size
from recalld_server.db.connection import Row
from recalld_server.db.pool import Executor, Transaction
from recalld_server.db.scopes import ScopeRef
from recalld_server.db.values import array, micros
from recalld_server.profile.hidden import sentence_id
from recalld_server.profile.model import Judgement, Sentence
from recalld_server.providers.embedders.base import Vectors
from recalld_server.providers.embedders.service import EMBEDDER_IS_CURRENT, Embeddings
from recalld_server.search.sentences import NO_SENTENCES, Sentences
from recalld_server.sessions.entries import IN_SCOPE
from recalld_server.sessions.profile_upkeep import (
    NEXT_VERSION,
    SENTENCE_COLUMNS,
    delete_sentences,
)
from recalld_server.sessions.session import SESSION_KEYS

# Of a user with more, the least lasting ones are not read.
_MOST_SENTENCES = 20_000

_DELETE = f"WITH {delete_sentences('t.key = ANY(%(keys)s::bigint[])')} SELECT count(*) FROM unsaid"
_INSERT = f"""
WITH scope AS ({NEXT_VERSION} RETURNING profile_version)
INSERT INTO profile_sentences (org_id, scope_id, key, version, {SENTENCE_COLUMNS})
SELECT %(org)s, %(scope)s, r.key, profile_version, r.start, r.lasting,
    (SELECT t.dated_at FROM entries t WHERE {IN_SCOPE} AND t.key = r.key),
    r.subjects, r.kind, r.speaker, r.words, r.direction
FROM scope, unnest(%(keys)s::bigint[], %(starts)s::integer[], %(lasting)s::real[],
    %(subjects)s::bigint[], %(kinds)s::smallint[], %(speakers)b::bytea[], %(words)b::bytea[],
    %(directions)b::bytea[]) r (key, start, lasting, subjects, kind, speaker, words, direction)
"""
# Always gives a row. After a reindex, this server's queries can't be compared with the vectors.
_READ = f"""
SELECT s.profile_version, (SELECT count(*) FROM profile_sentences t WHERE {IN_SCOPE}), newer.*
FROM scopes s LEFT JOIN (
    SELECT t.key, t.start, t.words, t.speaker, {micros("t.said_at")}, t.lasting, t.kind, t.subjects,
        (
            SELECT id FROM sessions WHERE org_id = %(org)s AND scope_id = %(scope)s
            AND base = t.key - mod(t.key, {SESSION_KEYS})
        ), CASE WHEN {EMBEDDER_IS_CURRENT} THEN t.direction END
    FROM profile_sentences t WHERE {IN_SCOPE} AND t.version > %(after)s
    ORDER BY t.lasting DESC, t.key, t.start LIMIT {_MOST_SENTENCES}
) newer ON true WHERE s.org_id = %(org)s AND s.id = %(scope)s
"""


class Found(NamedTuple):
    key: int
    start: int
    speaker: str
    text: str
    judgement: Judgement
    vector: Vectors


@dataclass(frozen=True, slots=True)
class Stored:
    """A scope's rows as of a `profile_version`, each with the bytes of its direction."""

    version: int = 0
    rows: list[tuple[Sentence, bytes]] = field(default_factory=list)
    for_ranking: Sentences = NO_SENTENCES


async def replace(
    transaction: Transaction, scope: ScopeRef, keys: Collection[int], found: Sequence[Found]
) -> None:
    """Makes `found` the only sentences of these messages. Hold the scope's lock."""
    await transaction.rows(_DELETE, {**scope.params, "keys": array(keys)})
    if found:
        params = {
            "keys": array(own.key for own in found),
            "starts": array(own.start for own in found),
            "lasting": array(own.judgement.lasting for own in found),
            "subjects": array(own.judgement.subjects for own in found),
            "kinds": array(own.judgement.kind for own in found),
            "speakers": [own.speaker.encode() for own in found],
            "words": [own.text.encode() for own in found],
            "directions": [direction(own.vector) for own in found],
        }
        await transaction.rows(_INSERT, scope.params | params)


async def read(db: Executor, embeddings: Embeddings, scope: ScopeRef, known: Stored) -> Stored:
    """Reads only what is newer than `known`, unless some of that has been deleted."""
    rows = await db.rows(
        _READ,
        {**scope.params, "embedder_number": embeddings.embedder_number, "after": known.version},
    )
    if not rows:
        return Stored()
    (version, count, *_), newer = rows[0], [row[2:] for row in rows if row[2] is not None]
    if known.rows and not len(known.rows) + len(newer) == count <= _MOST_SENTENCES:
        return await read(db, embeddings, scope, Stored())
    size = len(newer) * embeddings.dimensions
    return await run_by_size(size, _extended, known, version, newer, embeddings.dimensions)


def _extended(known: Stored, version: int, newer: Sequence[Row], dimensions: int) -> Stored:
    sentences = list(map(_sentence, newer))
    directions = [row[-1] or bytes(dimensions) for row in newer]
    for_ranking = Sentences(
        np.array([own.key for own in sentences], np.int64),
        np.array([own.judgement.lasting for own in sentences], np.float32),
        np.array([own.judgement.kind for own in sentences], np.int64),
        np.frombuffer(b"".join(directions), np.int8).reshape(-1, dimensions),
    )
    rows = [*known.rows, *zip(sentences, directions, strict=True)]
    return Stored(version, rows, known.for_ranking.joined(for_ranking))


def unit_vectors(directions: Sequence[bytes], dimensions: int) -> Vectors:
    vectors = np.frombuffer(b"".join(directions), np.int8).reshape(-1, dimensions)
    unit = vectors.astype(np.float32)
    unit /= np.maximum(np.linalg.norm(unit, axis=1, keepdims=True), 1)
    return unit


def direction(vector: Vectors) -> bytes:
    return bytes(np.rint(vector * (127 / (np.abs(vector).max() or 1))).astype(np.int8))


def _sentence(row: Row) -> Sentence:
    key, start, words, speaker, said_at, lasting, kind, subjects, session_id, _ = row
    text = words.decode()
    return Sentence(
        id=sentence_id(text),
        text=text,
        key=key,
        span=(start, start + len(text)),
        session_id=session_id,
        speaker=speaker.decode(),
        said_at=said_at / 1e6,
        judgement=Judgement(lasting, kind, subjects),
        outdated=False,
    )
