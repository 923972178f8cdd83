"""Backing up a home, and restoring one. docs/backup.md tells how the parts fit."""
