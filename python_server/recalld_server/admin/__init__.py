"""API keys, export, import, erasure and upkeep."""
