"""Starts the clients' programs."""

import subprocess
import sys
from pathlib import Path

from tests.support.servers import clean_environment

CLIENTS = Path(__file__).parents[1]
LANGUAGES = ["python", "go", "typescript", "java", "rust"]


def run(*command, env):
    """Runs a program outside the checkout, with no RECALLD_ variables but those of `env`."""
    return subprocess.run(
        list(map(str, command)),
        env=clean_environment(**env),
        cwd=CLIENTS.anchor,
        capture_output=True,
        text=True,
        timeout=170,
    )


def conformance(language, *arguments, env):
    if language == "python":
        return run(sys.executable, CLIENTS / "conformance/scenario", *arguments, env=env)
    return run(CLIENTS / language / "conformance", *arguments, env=env)


def succeeded(result):
    """The program's output."""
    assert result.returncode == 0, f"{result.args} failed:\n{result.stdout}{result.stderr}"
    return result.stdout
