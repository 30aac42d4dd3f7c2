-- No index names `updated_at`, so an append still updates a session's row in place.
ALTER TABLE sessions
    -- A SessionInfo with the fields that no other column has, such as the title. NULL in a session
    -- that was only ever appended to.
    ADD COLUMN details bytea,
    -- The session expires this long after `updated_at`.
    ADD COLUMN ttl interval,
    -- It does not expire before this. Appends leave it behind, and upkeep moves it on.
    ADD COLUMN earliest_expiry timestamptz,
    ADD COLUMN skip_extraction boolean NOT NULL DEFAULT false,
    -- Shared by all sessions that are related by forks. See sessions/origins.py.
    ADD COLUMN fork_family uuid,
    ADD COLUMN parent_locator uuid,
    -- The messages up to this id are copies, with the ids of their originals.
    ADD COLUMN copied_through bigint NOT NULL DEFAULT 0,
    -- The ids of the sessions in which the copies were first written, and the last id from each.
    ADD COLUMN origin_sessions text[],
    ADD COLUMN origin_ends bigint[];
CREATE INDEX sessions_expiry ON sessions (org_id, scope_id, earliest_expiry)
    WHERE earliest_expiry IS NOT NULL;
CREATE INDEX sessions_forks ON sessions (org_id, scope_id, fork_family)
    WHERE fork_family IS NOT NULL;

-- Memories and forks name messages by session and entry id. A new session with a deleted one's
-- name therefore goes on from its last id.
CREATE TABLE deleted_sessions (
    org_id text COLLATE "C" NOT NULL,
    scope_id text COLLATE "C" NOT NULL,
    locator uuid NOT NULL,
    last_id bigint NOT NULL,
    PRIMARY KEY (org_id, scope_id, locator),
    FOREIGN KEY (org_id, scope_id) REFERENCES scopes ON DELETE CASCADE
);

CREATE TABLE state_values (
    org_id text COLLATE "C" NOT NULL,
    scope_id text COLLATE "C" NOT NULL,
    -- A session's base, or 0 for the scope's own state: a user's, or with no user the app's.
    base bigint NOT NULL,
    key text COLLATE "C" NOT NULL,
    updated_at timestamptz NOT NULL,
    -- JSON, as it was sent.
    value text NOT NULL,
    PRIMARY KEY (org_id, scope_id, base, key),
    FOREIGN KEY (org_id, scope_id) REFERENCES scopes ON DELETE CASCADE
);
