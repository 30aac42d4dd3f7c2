"""The frameworks are optional."""

import subprocess
import sys

PROGRAM = """
import importlib, sys

for framework in ("google.adk", "langchain", "langgraph", "agents", "pydantic_ai"):
    sys.modules[framework] = None
import recalld

for adapter in ("adk", "langchain", "langgraph", "openai_agents", "pydantic_ai"):
    try:
        importlib.import_module(f"recalld.{adapter}")
    except ModuleNotFoundError as error:
        print(*error.__notes__)
"""


def test_the_sdk_imports_without_them_and_an_adapter_names_its_extra():
    run = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    extras = [line.split("'")[1] for line in run.stdout.splitlines()]
    assert extras == ["adk", "langchain", "langgraph", "openai-agents", "pydantic-ai"]
