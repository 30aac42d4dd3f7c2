"""Commands take and print any text, whatever the locale."""

import json

from tests.support.servers import run_recalld

TEXT = "Café in 東京"
# Python would otherwise switch to UTF-8 by itself.
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def test_an_ascii_locale_loses_nothing(server, org, tmp_path):
    def run(*arguments, env=ASCII):
        names = {"RECALLD_ADDRESS": server.address, "RECALLD_ORG": org}
        done = run_recalld(*arguments, "--user", "Zoë", env=env | names, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return done.stdout

    (tmp_path / "é.md").write_text(TEXT, "utf-8")
    run("import", tmp_path / "é.md")
    assert TEXT in run("memories", "list")
    narrow = {"PYTHONIOENCODING": "ascii"}
    assert r"Caf\xe9 in \u6771\u4eac" in run("memories", "list", env=narrow)
    (memory,) = json.loads(run("memories", "list", "--json", env=ASCII | narrow))
    assert (memory["content"], memory["user_id"]) == (TEXT, "Zoë")


def test_an_argument_that_is_not_text_is_refused(server):
    done = run_recalld("remember", "Caf\udce9", "--address", server.address, env=ASCII)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
