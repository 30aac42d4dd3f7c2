"""What a run tells the person who started it."""

import time


def logged_errors(server):
    signs = ('"level": "error"', '"level": "critical"', "Traceback")
    return [line for line in server.log.splitlines() if any(sign in line for sign in signs)]


def print_counts(request, seed, started, groups):
    # Asked for only now, since it would hold back the progress that `pytest -s` shows.
    with request.getfixturevalue("capsys").disabled():
        print(f"\nseed {seed}, {time.monotonic() - started:.0f} s")
        for title, counts in groups.items():
            print(f"{sum(counts.values()):9,} {title}")
            for name, count in sorted(counts.items()):
                print(f"{count:15,} {name}")
