"""Stored history and budgeted context for a LangChain agent. Needs the extra `langchain`."""

try:
    from recalld.langchain._middleware import RecalldMiddleware
except ModuleNotFoundError as error:
    error.add_note("recalld.langchain needs the extra 'langchain' of its package.")
    raise

__all__ = ["RecalldMiddleware"]
