"""Extractors propose facts from messages. The extraction package decides what is written."""
