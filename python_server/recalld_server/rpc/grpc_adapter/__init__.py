"""Serves the gate over gRPC. No other part of `rpc` imports grpcio."""
