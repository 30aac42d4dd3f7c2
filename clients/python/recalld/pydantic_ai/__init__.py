"""Stored history and budgeted context for Pydantic AI. Needs the extra `pydantic-ai`."""

try:
    from recalld.pydantic_ai._capability import RecalldCapability
except ModuleNotFoundError as error:
    error.add_note("recalld.pydantic_ai needs the extra 'pydantic-ai' of its package.")
    raise

__all__ = ["RecalldCapability"]
