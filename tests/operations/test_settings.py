"""docs/settings.md and deploy/ agree with the settings that exist."""

import re
from dataclasses import fields
from pathlib import Path

from recalld_server.settings import Settings

ROOT = Path(__file__).parents[2]


def row(setting):
    flag, default = setting.name.replace("_", "-"), setting.default
    if isinstance(default, bool):
        default = "on" if default else "off"
    elif isinstance(default, float):
        default = f"{default:g}"
    elif isinstance(default, str) and default:
        default = f"`{default}`"
    meaning = setting.metadata["help"]
    if choices := setting.metadata["choices"]:
        meaning += " One of " + ", ".join(f"`{choice}`" for choice in choices) + "."
    return f"| `--{flag}` | {'' if default in (None, ()) else default} | {meaning} |"


def test_the_settings_page_lists_every_setting_as_it_is():
    page = (ROOT / "docs" / "settings.md").read_text().splitlines()
    assert [line for line in page if line.startswith("| `--")] == list(map(row, fields(Settings)))


def test_the_deployment_files_set_only_variables_that_exist():
    text = "".join(
        file.read_text()
        for pattern in ("*.yaml", "Dockerfile")
        for file in (ROOT / "deploy").rglob(pattern)
    )
    used = {name.lower() for name in re.findall(r"RECALLD_(\w+)", text)}
    assert {"auth", "listen"} <= used <= {setting.name for setting in fields(Settings)}
