"""Telling the owner about a change that landed while nobody was looking."""
