"""Stores and long-term memories."""
