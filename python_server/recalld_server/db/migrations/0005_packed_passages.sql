-- Passages' vectors in a few bits for each dimension. See db/passages.py.
--
-- These columns count only while `passages` is an empty array. A server of schema 1 knows nothing
-- of them, and sets `passages` to NULL or to whole vectors when it replaces a row's text.
ALTER TABLE memories ADD COLUMN passage_bits bit varying[], ADD COLUMN passage_step real;
ALTER TABLE entries ADD COLUMN passage_bits bit varying[], ADD COLUMN passage_step real;
