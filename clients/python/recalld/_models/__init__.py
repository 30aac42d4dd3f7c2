"""The plain values that calls take and give."""
