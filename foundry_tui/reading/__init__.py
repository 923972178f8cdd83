"""Text of any length, laid out a screenful at a time. Big text stays on disk."""
