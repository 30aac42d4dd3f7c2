"""Conversions between plain values and protobuf messages."""
