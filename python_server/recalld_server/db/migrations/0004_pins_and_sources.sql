-- Both columns repeat what a memory's body holds, so that it can be looked up by them.
ALTER TABLE memories ADD COLUMN pinned boolean NOT NULL DEFAULT false;
-- For each source, a hash of its org, user, app, session and entry id. Null without sources.
ALTER TABLE memories ADD COLUMN source_locators uuid[];

-- All three are partial, so a memory with no pin and no sources costs them nothing.
CREATE INDEX memories_pinned ON memories (org_id, scope_id, key) WHERE pinned;
CREATE INDEX memories_sources ON memories USING gin (source_locators) WITH (fastupdate = off)
    WHERE source_locators IS NOT NULL;
CREATE INDEX memories_superseded ON memories (org_id, scope_id)
    WHERE source_locators IS NOT NULL AND superseded_by_id IS NOT NULL;
