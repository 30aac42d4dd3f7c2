"""The gRPC edge: servicers, and what happens around every call."""
