"""The example, and the code in the manual, run as they are written."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.fake_providers import ANSWER, FakeProviders
from tests.support.servers import clean_environment

ROOT = Path(__file__).parents[2]


def run_python(server, *arguments, **variables):
    environment = clean_environment(RECALLD_ADDRESS=server.address, **variables)
    return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)


def test_the_agent_uses_in_one_session_what_it_learned_in_another(server):
    with FakeProviders() as fake:
        provider = {"OPENAI_BASE_URL": fake.url, "OPENAI_API_KEY": "fake"}
        output = run_python(server, ROOT / "examples" / "agent_loop.py", **provider)
    assert output.count(f"agent: {ANSWER}") == 3
    _, seats, _, after_tool = (request["messages"] for request in fake.requests)
    assert "peanut" in seats[0]["content"] and "aisle seats" in seats[-1]["content"]
    assert after_tool[-1]["content"] == "21 C and no clouds in Oslo"


@pytest.mark.parametrize("page", ["docs/python.md", "clients/python/README.md"])
def test_the_manual(server, org, page):
    code = "\n".join(re.findall(r"(?s)```python\n(.*?)```", (ROOT / page).read_text()))
    code = code.replace("127.0.0.1:50051", server.address).replace("acme", org)
    assert "Prefers aisle seats 1\n" in run_python(server, "-c", code)
