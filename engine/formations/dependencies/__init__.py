"""Keeping what a project depends on current, and free of known vulnerabilities."""
