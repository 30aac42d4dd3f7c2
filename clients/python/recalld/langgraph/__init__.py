"""A store for LangGraph. Needs the extra `langgraph`."""

try:
    from recalld.langgraph._store import RecalldStore
except ModuleNotFoundError as error:
    error.add_note("recalld.langgraph needs the extra 'langgraph' of its package.")
    raise

__all__ = ["RecalldStore"]
