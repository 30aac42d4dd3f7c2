"""The recalld command."""
