"""Digests of what has happened."""
