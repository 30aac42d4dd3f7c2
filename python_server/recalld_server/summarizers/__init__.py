"""Turning entries into summaries."""
