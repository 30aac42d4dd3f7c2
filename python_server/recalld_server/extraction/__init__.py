"""Turns conversations into memories. An extractor proposes facts, and this package decides."""
