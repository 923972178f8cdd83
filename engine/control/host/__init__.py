"""This machine: its engine, its providers, its health and its disk."""
