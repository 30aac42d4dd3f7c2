"""Channels, retries, and the two executors that run operations."""
