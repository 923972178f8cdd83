"""Telling a home that has lost its database from one that never had one.

SQLite makes a new database of a missing or empty file, and discards the `-wal` file beside it, so
all of this is asked before it connects.
"""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from stores.disk.files import size_of, write_atomically
from stores.errors import DatabaseLost
from stores.home import Home

MISSING = "is missing, and this home had one"
EMPTY = "is empty, and this home had one"
BEHIND = "is older than the rest of this home, as when a copy is put back by hand"
HALF_REPLACED = "was being restored, and that was cut short"
HALF_RESTORED = "was being restored into an empty home, and that was cut short"

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_IOERR_SHORT_READ)


def has_recorded(home: Home) -> bool:
    """Each of these comes only after a commit. The Rust Foundry made none of them."""
    signs = (home.doorbell, home.engine_info, home.redo_log, home.copies)
    return any(sign.exists() for sign in signs)


def look(home: Home) -> os.stat_result | None:
    """The database's file, or None if the home has yet to have one. Raises DatabaseLost."""
    with suppress(FileNotFoundError):
        raise DatabaseLost(home.database, home.loss_note.read_text(errors="replace"))
    if (found := _file_of(home)) and found.st_size:
        return found
    if not has_recorded(home) and not size_of(journals_of(home.database)[0]):
        return None
    if (found := _file_of(home)) and found.st_size:  # Another process has just made it.
        return found
    raise DatabaseLost(home.database, EMPTY if found else MISSING)


def note(home: Home, cause: str) -> DatabaseLost:
    """Damage shows only to the query that meets it, so the one that does tells every process."""
    with suppress(OSError):
        write_atomically(home.loss_note, cause.encode())
    return DatabaseLost(home.database, cause)


def damaged(how: object) -> str:
    return f"is damaged ({how})"


def is_damage(error: sqlite3.Error) -> bool:
    code = getattr(error, "sqlite_errorcode", 0)
    return code in _DAMAGE or code & 0xFF in _DAMAGE


def damage_in(path: Path) -> str | None:
    """Blocking. Reads every page."""
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True)) as connection:
            [(said,)] = connection.execute("PRAGMA integrity_check(1)")
    except sqlite3.DatabaseError as error:
        if is_damage(error) or "malformed" in str(error):  # As an index says of ruined JSON.
            return str(error)
        raise
    return None if said == "ok" else str(said).rpartition("\n")[2]


def journals_of(database: Path) -> list[Path]:
    return [Path(f"{database}-{suffix}") for suffix in ("wal", "shm", "journal")]


def _file_of(home: Home) -> os.stat_result | None:
    try:
        return home.database.stat()
    except FileNotFoundError:
        return None
