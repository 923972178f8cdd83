"""Keeping a project's dependencies current."""
