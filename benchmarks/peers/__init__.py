"""Other memory libraries, each run in process in an environment of its own."""
