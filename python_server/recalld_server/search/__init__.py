"""Text analysis, the scope index and ranking."""
