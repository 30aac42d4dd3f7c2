"""Serves the gate over HTTP. It is imported only when `--http-listen` is set."""
