"""The ordered log of each conversation."""
