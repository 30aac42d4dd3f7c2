"""Scopes' indexes in memory."""
