"""The example, and the code in the manual, run as they are written."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.servers import clean_environment

ROOT = Path(__file__).parents[2]


def run_python(server, *arguments):
    environment = clean_environment(RECALLD_ADDRESS=server.address)
    return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)


def test_the_agent_uses_in_one_session_what_it_learned_in_another(server):
    output = run_python(server, ROOT / "examples" / "agent_loop.py")
    assert "[monday] agent: I'll book any free seat." in output
    assert "[friday] agent: I'll book an aisle seat" in output


@pytest.mark.parametrize("page", ["docs/python.md", "clients/python/README.md"])
def test_the_manual(server, org, page):
    code = "\n".join(re.findall(r"(?s)```python\n(.*?)```", (ROOT / page).read_text()))
    code = code.replace("127.0.0.1:50051", server.address).replace("acme", org)
    assert "Prefers aisle seats 1\n" in run_python(server, "-c", code)
