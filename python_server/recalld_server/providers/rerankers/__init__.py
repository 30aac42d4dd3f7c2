"""Models that score how well each of a few texts answers a query."""
