"""The servicers, the gate that every call passes, and the adapter for gRPC."""
