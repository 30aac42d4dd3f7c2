"""Runs the code of a page in docs/integrations as it is written."""

import re
from pathlib import Path

PAGES = Path(__file__).parents[2] / "docs" / "integrations"


def example(page):
    [code] = re.findall(r"(?s)```python\n(.*?)```", (PAGES / page).read_text())
    return code


def run_example(page, client, replaced=None, **names):
    """`replaced` puts one of the `names`, such as a scripted model, in place of some code."""
    code = example(page)
    changes = {"127.0.0.1:50051": client.address, "acme": client.org_id, **(replaced or {})}
    for old, new in changes.items():
        code = code.replace(old, new)
    exec(code, names)


def recite(model_input):
    """A model's answer that shows whether the first session of an example reached it."""
    return "Aisle." if "aisle" in str(model_input) and "Which" in str(model_input) else "Noted."
