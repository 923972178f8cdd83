"""Typed records and where they are kept: SQLite, the settings files and the event log."""

from stores import forwarding

forwarding.install()
