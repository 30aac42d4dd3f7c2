"""Logs, metrics and traces. None of them holds stored text or a secret."""
