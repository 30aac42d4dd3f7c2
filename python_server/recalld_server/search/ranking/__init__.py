"""Scoring and ordering candidates."""
