"""A session for the OpenAI Agents SDK. Needs the extra `openai-agents`."""

try:
    from recalld.openai_agents._session import RecalldSession
except ModuleNotFoundError as error:
    error.add_note("recalld.openai_agents needs the extra 'openai-agents' of its package.")
    raise

__all__ = ["RecalldSession"]
