"""SQL files named for the format that adds them. `PRAGMA user_version` is the database's format."""

import sqlite3
from itertools import groupby
from pathlib import Path


def _format_of(script: Path) -> int:
    return int(script.name.partition("_")[0])


_SCRIPTS = sorted(Path(__file__).parent.glob("[0-9]*.sql"))
LATEST = _format_of(_SCRIPTS[-1])


def version_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def migrate(connection: sqlite3.Connection, up_to: int | None = None) -> None:
    """A format's scripts commit together with its number, so a kill leaves a whole format."""
    connection.create_function("casefold", 1, str.casefold)  # SQLite's `lower` knows only ASCII.
    for number, scripts in groupby(_SCRIPTS, _format_of):
        if version_of(connection) < number <= (up_to or LATEST):
            statements = "\n".join(script.read_text() for script in scripts)
            connection.executescript(
                f"BEGIN IMMEDIATE; {statements}; PRAGMA user_version = {number}; COMMIT;"
            )
