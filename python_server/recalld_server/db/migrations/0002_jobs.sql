-- Background work. See runtime/jobs.py.
CREATE TABLE jobs (
    org_id text COLLATE "C" NOT NULL,
    scope_id text COLLATE "C" NOT NULL,
    kind text COLLATE "C" NOT NULL,
    -- What in the scope the job is about, such as a session's base. 0 for the whole scope.
    key bigint NOT NULL,
    due_at timestamptz NOT NULL,
    -- Names the run that took the job. Scheduling the job again clears it.
    lease uuid,
    leased_until timestamptz,
    failures integer NOT NULL DEFAULT 0,
    -- Where a job that takes several runs goes on from.
    progress bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (org_id, scope_id, kind, key),
    FOREIGN KEY (org_id, scope_id) REFERENCES scopes ON DELETE CASCADE
);
CREATE INDEX jobs_due ON jobs (kind, due_at);

-- Embedding jobs stay in their own table, with the same columns. Servers of schema 1 fill it, work
-- on it and answer Flush from it, and would take a job of any other kind for an entry.
ALTER TABLE embedding_queue
    ADD COLUMN kind text COLLATE "C" NOT NULL DEFAULT 'embedding',
    ADD COLUMN lease uuid,
    ADD COLUMN leased_until timestamptz,
    ADD COLUMN failures integer NOT NULL DEFAULT 0,
    ADD COLUMN progress bigint NOT NULL DEFAULT 0;
