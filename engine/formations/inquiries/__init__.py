"""Answering the owner's questions about an item's work."""
