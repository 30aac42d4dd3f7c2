"""What masking finds, what it masks that it shouldn't, and what it adds to a write.

python -m benchmarks.masking [LOCOMO] [--beam FILE] [--memdaily FILE] [--prefeval FILE]
"""

import argparse
import json
import random
import subprocess
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import recalld
from benchmarks import datasets, harness, texts
from benchmarks.made_up_secrets import made_up_secrets
from recalld_server.text.secrets.masking import find_spans, masked, secret_spans

_ROOT = Path(__file__).parent.parent
_SEEDS, _ROUNDS = 200, 10
_MIB = 2**20
# Each is repeated to fill a text, and makes one of the patterns start again and again.
HOSTILE = (
    *("password=", 'password="', "pass ", "key: a,", "token for a ", "secret=(a.", "pwd>"),
    *("pin 1", "://a:", "auth", "bearer a.", "cookie: a=", "curl -u ", "mysql a ", "?sig="),
    *("-eyJaaaaaaaaa", "-sk-", "-rk.a", "AK" + "IA" + "A" * 16 + " ", "4", "4111 ", "4-", "密码是"),
    *("<" + "private>", "</" + "private>", "-----BEGIN " + "PRIVATE KEY-----1 ", "a", " ", "\\"),
)


def source_files() -> list[str]:
    listed = subprocess.check_output(["git", "ls-files", "-z"], cwd=_ROOT, text=True)
    contents = ((_ROOT / name).read_bytes() for name in listed.split("\0") if name)
    return [own.decode(errors="replace") for own in contents if b"\0" not in own]


def masked_lines(sample: Sequence[str]) -> tuple[int, int]:
    """The lines with any mask, right or wrong, and all lines that are not blank."""
    touched = 0
    for text in sample:
        lines = (
            range(text.count("\n", 0, start), text.count("\n", 0, end) + 1)
            for start, end in secret_spans(text)
        )
        touched += len({line for own in lines for line in own})
    return touched, sum(bool(line.strip()) for text in sample for line in text.split("\n"))


def _cpu_seconds(sample: Sequence[str]) -> float:
    started = time.process_time()
    for text in sample:
        find_spans(text)
    return time.process_time() - started


def _print_found() -> None:
    secrets = [own for seed in range(_SEEDS) for own in made_up_secrets(seed)]
    found = sum(own.value not in masked(own.text) for own in secrets)
    row = len({own.kind for own in secrets}), len(secrets), found
    harness.print_table(["Kinds", "Made-up secrets", "Masked"], [row])


def _print_rates(samples: dict[str, list[str]]) -> None:
    counts = {name: masked_lines(sample) for name, sample in samples.items()}
    rows = [(name, lines, some, f"{some / lines:.3%}") for name, (some, lines) in counts.items()]
    harness.print_table(["Text", "Lines", "With a mask", "Share"], rows)


def _print_growth() -> None:
    rows = []
    for piece in HOSTILE:
        small, large = (_cpu_seconds([piece * (n // len(piece))]) for n in (_MIB // 8, _MIB))
        rows.append((large, large / small / 8, piece))
    worst = {max(rows), max(rows, key=lambda row: row[1])}
    harness.print_table(
        ["Slowest and steepest of the hostile texts", "CPU s for 1 MiB", "Per byte, over 128 KiB"],
        [(f"`{piece}`", f"{large:.2f}", f"{growth:.2f}") for large, growth, piece in worst],
    )


def _print_cost(embedder: str, samples: dict[str, list[str]]) -> None:
    """The servers take turns, and each has its own database, so each does its own jobs."""
    with ExitStack() as stack:
        servers = [
            stack.enter_context(harness.server(url, "--secrets", mode, "--embedder", embedder))
            for mode in ("keep", "mask")
            for url in [stack.enter_context(harness.database())]
        ]
        clients = [stack.enter_context(recalld.Client(own.address)) for own in servers]
        rows = []
        for name, sample in samples.items():
            spent = [0.0, 0.0]
            for number in range(_ROUNDS + 1):
                for side in (number % 2, 1 - number % 2):
                    started = servers[side].cpu_seconds()
                    _write(clients[side], f"{name} {number}", sample[number % _ROUNDS :: _ROUNDS])
                    # The first round warms the servers up.
                    spent[side] += servers[side].cpu_seconds() - started if number else 0
            kept, one_pass = spent[0], _cpu_seconds(sample)
            each = f"{kept / len(sample) * 1000:.2f}"
            rows.append((name, each, f"{spent[1] / kept:.3f}", f"{one_pass / kept:.2%}"))
    header = [f"Write, `{embedder}` embedder", "CPU ms", "Masking on, over off", "One pass"]
    harness.print_table(header, rows)


def _write(client: recalld.Client, user: str, sample: Sequence[str]) -> None:
    for place, text in enumerate(sample):
        role = "assistant" if place % 2 else "user"
        client.push_turn(f"s{place // 10}", [{"role": role, "content": text}], user_id=user)
    client.flush(user_id=user)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    datasets.add_arguments(parser)
    parser.add_argument("--prefeval", type=Path, help="PrefEval's users, as for `preferences`")
    parser.add_argument("--embedder", default="hash", help="hash makes a write cheapest")
    parser.add_argument("--writes", type=int, default=200, help="for each kind of text")
    arguments = parser.parse_args()
    chats = {
        own.name: [message.text for chat in own.conversations for message in chat.messages]
        for own in datasets.load(arguments)
        if datasets.ABOUT_ASSISTANT not in own.name
    }
    if arguments.prefeval:
        users = json.loads(arguments.prefeval.read_text())
        chats["PrefEval"] = [message["text"] for user in users for message in user["messages"]]
    source = source_files()
    _print_found()
    _print_rates(chats | {"This repository": source})
    _print_growth()
    rng, count = random.Random(0), arguments.writes
    prose = texts.KINDS["prose"](rng, 200 * count)
    samples: dict[str, list[str]] = {
        name: chats[name][:count] for name in ("LoCoMo", "BEAM") if name in chats
    }
    samples = samples or {"Prose": [prose[at * 200 : at * 200 + 200] for at in range(count)]}
    samples["Source code"] = [text[:4000] for text in rng.choices(source, k=count)]
    _print_cost(arguments.embedder, samples)


if __name__ == "__main__":
    main()
