"""Numbered SQL files, applied in order. `PRAGMA user_version` is the last one applied."""

import sqlite3
from pathlib import Path

_SCRIPTS = sorted(Path(__file__).parent.glob("[0-9]*.sql"))
LATEST = len(_SCRIPTS)


def version_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def migrate(connection: sqlite3.Connection) -> None:
    """Each script commits together with its number, so a kill leaves a whole version."""
    connection.create_function("casefold", 1, str.casefold)  # SQLite's `lower` knows only ASCII.
    for number, script in enumerate(_SCRIPTS, start=1):
        if number > version_of(connection):
            connection.executescript(
                f"BEGIN IMMEDIATE; {script.read_text()}; PRAGMA user_version = {number}; COMMIT;"
            )
