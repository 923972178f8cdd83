"""Losing a database, and comparing one with another."""

import shutil
import sqlite3
from contextlib import closing


def lose(home):
    for path in home.root.glob("foundry.db*"):
        path.unlink()


def lose_with_its_copies(home):
    """All that is left is what the first release kept."""
    lose(home)
    for folder in (home.redo_log, home.copies):
        shutil.rmtree(folder, ignore_errors=True)


def contents(database):
    with closing(sqlite3.connect(database)) as connection:
        return sorted(connection.iterdump())


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path: path.read_bytes() for path in files}
