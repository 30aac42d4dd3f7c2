ALTER TABLE sessions
    -- The first entry id that waits for background extraction. NULL if none does.
    ADD COLUMN extract_from bigint,
    -- An ExtractionProgress message.
    ADD COLUMN extraction_progress bytea;
