-- org_id leads every key, so that Citus can distribute the tables by org.
--
-- A "body" is the protobuf message that reads return. It keeps what text and jsonb can't: NUL,
-- nanoseconds, and JSON byte for byte. The columns beside it exist to filter and rank.
--
-- A "locator" is a hash of a scope and a caller's identifier, which can be too long to share a
-- btree key.
--
-- Some indexes have a WHERE that every row passes. It keeps them from queries that don't name that
-- column: a planner with stale statistics would otherwise scan a whole org through them.

CREATE EXTENSION IF NOT EXISTS vector;

-- The one embedder whose vectors this database holds. Each reindex raises the epoch.
CREATE TABLE embedder (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    identity text NOT NULL,
    dimensions integer NOT NULL,
    epoch integer NOT NULL,
    reindexing boolean NOT NULL
);

CREATE TABLE stores (
    org_id text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    name text NOT NULL,
    folded_name text COLLATE "C" NOT NULL,
    name_locator uuid NOT NULL,
    description bytea NOT NULL,
    is_default boolean NOT NULL,
    max_memories integer NOT NULL,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    PRIMARY KEY (org_id, id),
    UNIQUE (org_id, name_locator)
);
CREATE UNIQUE INDEX stores_default ON stores (org_id) WHERE is_default;

-- One row to lock while an org's set of stores changes.
CREATE TABLE orgs (org_id text COLLATE "C" PRIMARY KEY);

-- What is searched together: a user's memories in a store, or a user's sessions in an app.
-- Every write locks this row, and gives each row that it changes the next version.
CREATE TABLE scopes (
    org_id text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    store_id text COLLATE "C",
    app_name text COLLATE "C",
    user_id text COLLATE "C" NOT NULL,
    -- Tells a scope from an erased one of the same name, whose versions it would repeat.
    generation uuid NOT NULL,
    version bigint NOT NULL DEFAULT 0,
    -- Active memories, expired ones included until they are swept; or entries.
    size bigint NOT NULL DEFAULT 0,
    last_session integer NOT NULL DEFAULT 0,
    -- Tombstones up to this version have been swept.
    tombstone_floor bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (org_id, id),
    FOREIGN KEY (org_id, store_id) REFERENCES stores ON DELETE CASCADE,
    CHECK ((store_id IS NULL) <> (app_name IS NULL))
) WITH (fillfactor = 70);
CREATE INDEX scopes_user ON scopes (org_id, user_id) WHERE user_id <> '';

-- Tells the indexes that follow a scope which keys were deleted.
CREATE TABLE tombstones (
    org_id text COLLATE "C" NOT NULL,
    scope_id text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    first_key bigint NOT NULL,
    last_key bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (org_id, scope_id, version),
    FOREIGN KEY (org_id, scope_id) REFERENCES scopes ON DELETE CASCADE
);

CREATE TABLE memories (
    org_id text COLLATE "C" NOT NULL,
    scope_id text COLLATE "C" NOT NULL,
    -- The version at which the id was first remembered.
    key bigint NOT NULL,
    version bigint NOT NULL,
    locator uuid NOT NULL,
    -- A hash of the scope and of every field that a caller can set, but the id.
    fingerprint uuid NOT NULL,
    revision bigint NOT NULL,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    -- When it occurred, or else when it was created.
    dated_at timestamptz NOT NULL,
    expires_at timestamptz,
    ttl_seconds double precision,
    active boolean NOT NULL,
    kind smallint NOT NULL,
    memory_type smallint NOT NULL,
    importance smallint NOT NULL,
    length integer NOT NULL,
    embedder_epoch integer NOT NULL,
    id text NOT NULL,
    supersedes_id text,
    superseded_by_id text,
    tags text[] NOT NULL,
    path text[] COLLATE "C" NOT NULL,
    metadata jsonb,
    body bytea NOT NULL,
    folded text NOT NULL,
    terms bigint[] NOT NULL,
    embedding vector NOT NULL,
    passages vector[],
    PRIMARY KEY (org_id, scope_id, key),
    FOREIGN KEY (org_id, scope_id) REFERENCES scopes ON DELETE CASCADE
) WITH (toast_tuple_target = 8160);
CREATE INDEX memories_changes ON memories (org_id, scope_id, version) WHERE version > 0;
CREATE UNIQUE INDEX memories_locator ON memories (org_id, locator) WHERE locator IS NOT NULL;
CREATE INDEX memories_fingerprint ON memories (org_id, fingerprint) WHERE fingerprint IS NOT NULL;
CREATE INDEX memories_expiry ON memories (org_id, scope_id, expires_at)
    WHERE expires_at IS NOT NULL;

CREATE TABLE memory_revisions (
    org_id text COLLATE "C" NOT NULL,
    scope_id text COLLATE "C" NOT NULL,
    key bigint NOT NULL,
    revision bigint NOT NULL,
    supersedes_id text,
    superseded_by_id text,
    body bytea NOT NULL,
    PRIMARY KEY (org_id, scope_id, key, revision),
    FOREIGN KEY (org_id, scope_id, key) REFERENCES memories ON DELETE CASCADE
);

-- The images of all of a memory's revisions.
CREATE TABLE memory_images (
    org_id text COLLATE "C" NOT NULL,
    scope_id text COLLATE "C" NOT NULL,
    key bigint NOT NULL,
    sha256 text COLLATE "C" NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (org_id, scope_id, key, sha256),
    FOREIGN KEY (org_id, scope_id, key) REFERENCES memories ON DELETE CASCADE
);
ALTER TABLE memory_images ALTER data SET STORAGE EXTERNAL;

-- Apart from memories, so that a recall doesn't rewrite wide rows.
CREATE TABLE memory_accesses (
    org_id text COLLATE "C" NOT NULL,
    scope_id text COLLATE "C" NOT NULL,
    key bigint NOT NULL,
    version bigint NOT NULL,
    accessed_at timestamptz NOT NULL,
    PRIMARY KEY (org_id, scope_id, key),
    FOREIGN KEY (org_id, scope_id, key) REFERENCES memories ON DELETE CASCADE
);
CREATE INDEX memory_accesses_changes ON memory_accesses (org_id, scope_id, version)
    WHERE version > 0;

-- Counts the saves of a scope's access times. Apart from scopes, so that they hold up no write.
CREATE TABLE access_versions (
    org_id text COLLATE "C" NOT NULL,
    scope_id text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    PRIMARY KEY (org_id, scope_id),
    FOREIGN KEY (org_id, scope_id) REFERENCES scopes ON DELETE CASCADE
) WITH (fillfactor = 70);

CREATE TABLE sessions (
    org_id text COLLATE "C" NOT NULL,
    scope_id text COLLATE "C" NOT NULL,
    -- The session's number in its scope, times 2^32. Its turns' and entries' keys count up from it.
    base bigint NOT NULL,
    locator uuid NOT NULL,
    epoch bigint NOT NULL,
    last_id bigint NOT NULL DEFAULT 0,
    message_count bigint NOT NULL DEFAULT 0,
    summary_count bigint NOT NULL DEFAULT 0,
    turn_count bigint NOT NULL DEFAULT 0,
    -- Summaries cover exactly the messages up to this id.
    compacted_id bigint NOT NULL DEFAULT 0,
    active_entries bigint NOT NULL DEFAULT 0,
    active_tokens bigint NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    id text NOT NULL,
    PRIMARY KEY (org_id, scope_id, base),
    FOREIGN KEY (org_id, scope_id) REFERENCES scopes ON DELETE CASCADE
) WITH (fillfactor = 70);
CREATE UNIQUE INDEX sessions_locator ON sessions (org_id, locator) WHERE locator IS NOT NULL;

CREATE TABLE turns (
    org_id text COLLATE "C" NOT NULL,
    scope_id text COLLATE "C" NOT NULL,
    -- The session's base plus the turn's number, from 1 and without gaps.
    key bigint NOT NULL,
    locator uuid NOT NULL,
    first_key bigint NOT NULL,
    reaches_back integer NOT NULL DEFAULT 0,
    id text NOT NULL,
    invocation_id text NOT NULL,
    PRIMARY KEY (org_id, scope_id, key),
    FOREIGN KEY (org_id, scope_id) REFERENCES scopes ON DELETE CASCADE
);
CREATE UNIQUE INDEX turns_locator ON turns (org_id, locator) WHERE locator IS NOT NULL;

CREATE TABLE entries (
    org_id text COLLATE "C" NOT NULL,
    scope_id text COLLATE "C" NOT NULL,
    -- The session's base plus the entry's id, plus 2^31 for a summary: a session's messages lie
    -- together, however many summaries were written between them.
    key bigint NOT NULL,
    version bigint NOT NULL,
    -- The base plus a message's number, without gaps. A summary's key.
    slot bigint NOT NULL,
    turn_key bigint,
    -- The key of the earliest message that must stay with this one, such as a result's call.
    -- 0 for a result whose call was never stored.
    anchor bigint,
    -- A summary's first and last message, and the summary that covers it.
    first_key bigint,
    last_key bigint,
    parent_key bigint,
    dated_at timestamptz NOT NULL,
    -- The first and last word of the speaker's name, as terms.
    speaker bigint NOT NULL,
    speaker_last bigint NOT NULL,
    depth integer NOT NULL,
    tokens integer NOT NULL,
    length integer NOT NULL,
    embedder_epoch integer,
    -- Bits for what kind of thing it says, such as a question.
    traits smallint NOT NULL,
    role text NOT NULL,
    -- Hashes of the tool calls that the message makes.
    calls bigint[],
    body bytea NOT NULL,
    folded text NOT NULL,
    terms bigint[] NOT NULL,
    embedding vector,
    passages vector[],
    PRIMARY KEY (org_id, scope_id, key),
    FOREIGN KEY (org_id, scope_id) REFERENCES scopes ON DELETE CASCADE
) WITH (toast_tuple_target = 8160);
CREATE INDEX entries_changes ON entries (org_id, scope_id, version) WHERE version > 0;
CREATE INDEX entries_anchored ON entries (org_id, scope_id, anchor, key) WHERE anchor IS NOT NULL;
CREATE INDEX entries_calls ON entries (org_id, scope_id, key) WHERE calls IS NOT NULL;
CREATE INDEX entries_active_summaries ON entries (org_id, scope_id, first_key)
    WHERE first_key IS NOT NULL AND parent_key IS NULL;

-- Entries that have no vector yet. A server that takes one moves its due time ahead.
CREATE TABLE embedding_queue (
    org_id text COLLATE "C" NOT NULL,
    scope_id text COLLATE "C" NOT NULL,
    key bigint NOT NULL,
    version bigint NOT NULL,
    due_at timestamptz NOT NULL,
    PRIMARY KEY (org_id, scope_id, key),
    FOREIGN KEY (org_id, scope_id) REFERENCES scopes ON DELETE CASCADE
);
CREATE INDEX embedding_queue_due ON embedding_queue (due_at);

-- Scopes too large for a server's memory, and how far large_rows has followed each.
CREATE TABLE large_scopes (
    org_id text COLLATE "C" NOT NULL,
    scope_id text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    PRIMARY KEY (org_id, scope_id),
    FOREIGN KEY (org_id, scope_id) REFERENCES scopes ON DELETE CASCADE
);

-- Copies of large scopes' terms and vectors, made in the background so that no write pays for
-- GIN or HNSW. The HNSW index depends on the embedder's width, and is made when that is known.
CREATE TABLE large_rows (
    org_id text COLLATE "C" NOT NULL,
    scope_id text COLLATE "C" NOT NULL,
    key bigint NOT NULL,
    -- 0 for the whole text; from 1 for its passages.
    part integer NOT NULL,
    version bigint NOT NULL,
    terms bigint[],
    embedding halfvec,
    PRIMARY KEY (org_id, scope_id, key, part),
    FOREIGN KEY (org_id, scope_id) REFERENCES large_scopes ON DELETE CASCADE
);
CREATE INDEX large_rows_terms ON large_rows USING gin (terms);

-- The results of writes that carried a request id.
CREATE TABLE receipts (
    org_id text COLLATE "C" NOT NULL,
    -- A hash of the user, the RPC and the request id.
    id uuid NOT NULL,
    body_hash uuid NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    -- Set where the result holds a session's text, so that clearing the session can drop it.
    session_locator uuid,
    -- Known only to the statement that appends messages: the id before its first, and the epoch.
    last_id bigint,
    epoch bigint,
    user_id text COLLATE "C" NOT NULL,
    result bytea NOT NULL,
    PRIMARY KEY (org_id, id)
);
CREATE INDEX receipts_age ON receipts (created_at);
CREATE INDEX receipts_session ON receipts (org_id, session_locator)
    WHERE session_locator IS NOT NULL;

CREATE TABLE api_keys (
    org_id text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    role smallint NOT NULL,
    name text NOT NULL,
    secret_sha256 bytea NOT NULL,
    created_at timestamptz NOT NULL,
    revoked_at timestamptz,
    PRIMARY KEY (org_id, id)
);
