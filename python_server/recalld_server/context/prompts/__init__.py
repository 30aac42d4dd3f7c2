"""Prompts in the formats of model providers."""
