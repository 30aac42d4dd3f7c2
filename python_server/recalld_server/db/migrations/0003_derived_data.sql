-- Which version of the code derived a row's terms, traits and text. See db/derived.py.
-- Servers of schema 1 leave the defaults, which is how their writes are found. No table is
-- rewritten and no index is built, so running servers are not held up.

ALTER TABLE scopes
    -- Every row up to the scope's version `derived_through` is at `derived_version`.
    ADD COLUMN derived_version smallint NOT NULL DEFAULT 0,
    ADD COLUMN derived_through bigint NOT NULL DEFAULT 0;

ALTER TABLE memories
    ADD COLUMN derived_version smallint NOT NULL DEFAULT 0,
    -- A server of schema 1 that replaces a memory changes its revision, but not this.
    ADD COLUMN derived_revision bigint NOT NULL DEFAULT 0;

ALTER TABLE entries
    ADD COLUMN derived_version smallint NOT NULL DEFAULT 0,
    -- Bits for the fields that the caller did not send. NULL where that was not recorded.
    ADD COLUMN derived_fields smallint,
    -- Set on reasoning and on the items that follow it: how many more may be tied to this one.
    ADD COLUMN followers_left smallint,
    -- It holds a tool's output beside its speaker's words.
    ADD COLUMN has_tool_output boolean,
    -- A large payload as UTF-8. The body then has none, so that reading the text stays cheap.
    ADD COLUMN payload bytea;
-- Citus refuses to pass this on to shards, so those that exist will compress payloads.
SET LOCAL citus.enable_ddl_propagation = off;
ALTER TABLE entries ALTER payload SET STORAGE EXTERNAL;
SET LOCAL citus.enable_ddl_propagation = on;
