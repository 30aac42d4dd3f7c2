"""Compaction, conversation search and contexts that fit a budget."""
