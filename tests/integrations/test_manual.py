"""The code in docs/integrations runs as it is written."""

import re
from pathlib import Path

from agents import set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message

PAGES = Path(__file__).parents[2] / "docs" / "integrations"


def test_the_examples(server, org, capsys):
    set_tracing_disabled(True)
    model = ScriptedModel([[assistant_message("Noted.")], [assistant_message("On the aisle.")]])
    text = "".join((PAGES / name).read_text() for name in ("langgraph.md", "openai-agents.md"))
    for code in re.findall(r"(?s)```python\n(.*?)```", text):
        code = code.replace("127.0.0.1:50051", server.address).replace("acme", org)
        exec(code.replace("Agent(", "Agent(model=model, "), {"model": model})
    assert capsys.readouterr().out == "Prefers aisle seats\nOn the aisle.\n"
    assert len(model.last_call.input) == 3
