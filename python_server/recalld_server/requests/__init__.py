"""The caller, field checks and cursors."""
