"""The recalld server and command line."""
