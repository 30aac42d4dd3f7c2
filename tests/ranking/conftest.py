import pytest


@pytest.fixture
def rank(any_path, session):
    """Stores each list of messages as a session, and gives the hits of a query."""

    def ranked(query, *sessions, **fields):
        for number, messages in enumerate(sessions):
            any_path.Ingest(session=session | {"session_id": f"s{number}"}, messages=messages)
        everywhere = session | {"session_id": ""}
        any_path.Flush(session=everywhere)
        return any_path.search(everywhere, query, **fields)

    return ranked
