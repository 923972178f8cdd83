"""Copies of the database: one for each of the last few days, and one before each migration."""

import sqlite3
from contextlib import closing
from pathlib import Path

from stores import times
from stores.disk.files import create_privately
from stores.home import Home
from stores.recovery import loss, redo_log

DAYS_KEPT = 3


def take(source: sqlite3.Connection, target: Path) -> None:
    """One consistent state, whoever is writing. It gets its name once it is whole and sound."""
    draft = target.with_name(f".{target.name}.draft")
    for leftover in (draft, *loss.journals_of(draft)):
        leftover.unlink(missing_ok=True)
    try:
        with closing(sqlite3.connect(create_privately(draft))) as copy:
            source.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")  # So that it is one file.
        if damage := loss.damage_in(draft):
            error = sqlite3.DatabaseError(damage)
            error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
            raise error
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def before_migrating(home: Home, version: int) -> Path:
    return home.root / f"foundry-format-{version}.db"


def todays(home: Home) -> Path:
    return home.copies / f"foundry-{times.today()}.db"


def take_todays(home: Home, source: sqlite3.Connection) -> None:
    """The oldest then goes, with the part of the redo log that only it needed."""
    for draft in home.copies.glob(".*.draft*"):
        draft.unlink()
    take(source, todays(home))
    daily = _newest_first(list(home.copies.glob("foundry-*.db")))
    for spare in daily[DAYS_KEPT:]:
        spare.unlink()
    if len(daily) > DAYS_KEPT:
        # A day's margin, since a copy is dated when it is finished.
        redo_log.drop_before(home, daily[DAYS_KEPT - 1].stat().st_mtime - 86_400)


def kept(home: Home) -> list[Path]:
    """Newest first."""
    found = [*home.copies.glob("foundry-*.db"), *home.root.glob("foundry-format-*.db")]
    return _newest_first(found)


def _newest_first(paths: list[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: (path.stat().st_mtime, path.name), reverse=True)
