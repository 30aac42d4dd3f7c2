"""Sessions, memory and budgeted context for Google's ADK. Needs the extra `adk`."""

try:
    from recalld.adk._memory import RecalldMemoryService
    from recalld.adk._plugin import RecalldPlugin
    from recalld.adk._sessions import RecalldSessionService
except ModuleNotFoundError as error:
    error.add_note("recalld.adk needs the extra 'adk' of its package.")
    raise

__all__ = ["RecalldMemoryService", "RecalldPlugin", "RecalldSessionService"]
