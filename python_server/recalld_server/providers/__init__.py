"""Models that run in this process or behind an API, and what is needed to reach them."""
