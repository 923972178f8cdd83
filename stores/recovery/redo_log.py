"""Every transaction's statements, kept outside the database, so that a copy can be rolled forward.

It knows no table. A database has a *position*, which is the time of its last transaction, and each
line of the log leads from one position to the next. A line is written under the write lock and
before its commit, so a kill can leave one that never committed. The next line then starts from the
same position, and replaces it. Nothing is synced: a power cut can leave a gap, where replay stops.
"""

import json
import os
import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypeAlias

from stores import migrations
from stores.disk.files import last_bytes
from stores.home import Home

Statement: TypeAlias = tuple[str, Sequence[object]]

_POSITION = (
    "SELECT coalesce((SELECT value FROM marks WHERE name = 'position'),"
    " (SELECT -max(coalesce(max(seq), 0), 0) FROM events))"
)
_MOVE = "INSERT INTO marks VALUES ('position', ?) ON CONFLICT DO UPDATE SET value = excluded.value"
_LINE_ENDING = re.compile(rb',"after":(-?[\d.]+),"at":([\d.]+)\}\n')
_SMALLEST_STEP = 1e-5
_encode = json.JSONEncoder(separators=(",", ":"), default=lambda blob: {"hex": blob.hex()}).encode


class Entry(NamedTuple):
    statements: Sequence[Statement]
    format: int
    after: float
    at: float


def position_of(connection: sqlite3.Connection) -> float:
    """One that has logged nothing, such as the first release's, goes by its number of events."""
    return float(connection.execute(_POSITION).fetchone()[0])


def move_past(connection: sqlite3.Connection, position: float) -> float:
    at = max(time.time(), position + _SMALLEST_STEP)
    connection.execute(_MOVE, (at,))
    return at


def append(home: Home, entry: Entry) -> None:
    """The line opens with a break too, so that one left unfinished spoils no other."""
    path, flags = _file_for(home, entry.at), os.O_WRONLY | os.O_APPEND | os.O_CREAT
    with suppress(OSError):  # A gap is better than a home that can record nothing.
        if not path.exists():
            path.parent.mkdir(mode=0o700, exist_ok=True)
        with open(os.open(path, flags, 0o600), "wb") as file:
            file.write(f"\n{_encode(entry._asdict())}\n".encode())


def last_entry(home: Home) -> Entry | None:
    """Only its positions."""
    for path in _files(home)[-1:]:
        for after, at in _LINE_ENDING.findall(last_bytes(path, 1 << 16))[-1:]:
            return Entry((), 0, float(after), float(at))
    return None


def replay(home: Home, connection: sqlite3.Connection) -> int:
    """Bring a copy as far forward as the log leads. Returns the number of transactions."""
    position, replayed = position_of(connection), 0
    for entry in _committed(home, position):
        if entry.after != position or entry.format > migrations.LATEST:
            continue
        if entry.format > migrations.version_of(connection):
            migrations.migrate(connection, up_to=entry.format)
        try:
            with connection:
                connection.execute("BEGIN")
                for sql, values in entry.statements:
                    connection.execute(sql, values).fetchall()
        except sqlite3.IntegrityError:  # The database was also edited by hand.
            break
        position, replayed = entry.at, replayed + 1
    return replayed


def drop_before(home: Home, position: float) -> None:
    """By whole days."""
    for path in _files(home):
        if path < _file_for(home, position):
            path.unlink()


def _committed(home: Home, since: float) -> Iterator[Entry]:
    pending: Entry | None = None
    for path in (it for it in _files(home) if it >= _file_for(home, since)):
        with path.open("rb") as file:
            for entry in filter(None, map(_parsed, file)):
                if pending and pending.after != entry.after:
                    yield pending
                pending = entry
    if pending:
        yield pending


def _parsed(line: bytes) -> Entry | None:
    try:
        fields = json.loads(line)
        statements = [
            (sql, [bytes.fromhex(it["hex"]) if isinstance(it, dict) else it for it in values])
            for sql, values in fields["statements"]
        ]
        return Entry(**fields | {"statements": statements})
    except (ValueError, KeyError, TypeError):
        return None


def _files(home: Home) -> list[Path]:
    return sorted(home.redo_log.glob("*.jsonl"))


def _file_for(home: Home, position: float) -> Path:
    return _file_of_day(home.redo_log, datetime.fromtimestamp(max(position, 0), UTC).date())


@lru_cache(maxsize=1)
def _file_of_day(folder: Path, day: date) -> Path:
    return folder / f"{day}.jsonl"
