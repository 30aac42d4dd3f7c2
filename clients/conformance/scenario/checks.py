"""Ends the program with a message when a step gives something else than it should."""

import sys


def expect(what, got, wanted):
    if got != wanted:
        sys.exit(f"{what}: got {got!r:.500}, want {wanted!r:.500}")


def expect_within(text, part):
    if part not in text:
        sys.exit(f"{part!r} is missing from the context:\n{text}")
