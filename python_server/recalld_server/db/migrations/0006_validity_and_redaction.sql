-- Servers of schema 1 know neither column, so read them only through memories/validity.py.
ALTER TABLE memories
    ADD COLUMN valid_until timestamptz,
    -- Forget was called on it. It matters in a row that is superseded too.
    ADD COLUMN forgotten boolean NOT NULL DEFAULT false;
CREATE INDEX memories_successor ON memories (org_id, scope_id)
    WHERE superseded_by_id IS NOT NULL;

UPDATE memories t SET valid_until = successor.dated_at FROM memories successor
WHERE t.superseded_by_id IS NOT NULL AND successor.org_id = t.org_id
AND successor.scope_id = t.scope_id AND successor.id = t.superseded_by_id;

-- As in memories. A redaction looks for the revisions that came from a message.
ALTER TABLE memory_revisions ADD COLUMN source_locators uuid[];
CREATE INDEX memory_revisions_sources ON memory_revisions USING gin (source_locators)
    WITH (fastupdate = off) WHERE source_locators IS NOT NULL;
