"""Removing messages' text from everything that holds it."""
