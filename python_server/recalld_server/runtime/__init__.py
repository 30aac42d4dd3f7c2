"""Processes, start-up and background work."""
