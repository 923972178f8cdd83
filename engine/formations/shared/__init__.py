"""Blocks and payloads that several formations use."""
