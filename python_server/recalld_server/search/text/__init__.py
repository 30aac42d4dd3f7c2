"""Text into terms, traits, snippets and dates."""
