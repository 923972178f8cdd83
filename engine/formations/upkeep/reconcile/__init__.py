"""Comparing the ledger with what is really in each repository."""
