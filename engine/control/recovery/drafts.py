"""Making the database that a restore will put in place. Nothing here changes the home."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from stores import migrations
from stores.disk.files import create_privately
from stores.errors import InvalidInput, SchemaError
from stores.home import Home
from stores.recovery import archive, copies, loss, redo_log

_SQLITE_MAGIC = b"SQLite format 3\0"
_LAST_EVENT = "SELECT id FROM events WHERE seq > 0 ORDER BY seq DESC LIMIT 1"
_FIRST_TABLES = {"events", "items", "steps", "marks", "agent_sessions"}


@dataclass(frozen=True)
class Draft:
    database: Path
    source: Path | None = None
    """None if it began empty."""
    taken_at: datetime | None = None
    manifest: archive.Manifest | None = None
    files: tuple[Path, ...] = ()
    """A backup's other files, relative to the database's folder."""
    position: float = 0
    replayed: int = 0


def from_file(home: Home, file: Path, folder: Path) -> Draft:
    """A backup, or a bare copy of the database."""
    if not file.is_file():
        raise InvalidInput(f"{file} is not a file." if file.exists() else f"{file} does not exist.")
    database = create_privately(folder / archive.DATABASE)
    with file.open("rb") as opened:
        is_bare = opened.read(len(_SQLITE_MAGIC)) == _SQLITE_MAGIC
    if is_bare:
        # As bytes, since SQLite would write to it if it has a `-wal` file.
        shutil.copyfile(file, database)
        with suppress(FileNotFoundError):
            shutil.copyfile(loss.journals_of(file)[0], loss.journals_of(database)[0])
        draft = Draft(database, file, datetime.fromtimestamp(file.stat().st_mtime, UTC))
    else:
        manifest, names = archive.unpack(home, file, folder)
        draft = Draft(database, file, manifest.taken_at, manifest, tuple(map(Path, names)))
    _require_sound(draft)
    return draft


def empty(folder: Path) -> Draft:
    database = create_privately(folder / archive.DATABASE)
    with closing(_connect(database)) as connection:
        migrations.migrate(connection)
    return Draft(database)


def furthest_forward(home: Home, given: Draft | None, folder: Path) -> Draft:
    """With the redo log replayed. Where that leads no further, a later copy may bridge the gap."""
    best = _rolled_forward(home, given) if given else None
    for candidate in _kept(home, folder):
        if best and reaches_the_end(home, best):
            break
        candidate = _rolled_forward(home, candidate)
        if best is None:
            best = candidate
        elif candidate.position > best.position and _follows(candidate, best):
            candidate.database.replace(best.database)
            best = replace(candidate, database=best.database, files=best.files)
    return best or _rolled_forward(home, empty(folder / "empty"))


def reaches_the_end(home: Home, draft: Draft) -> bool:
    """Of the redo log, so that it knows of every transaction that this home has had."""
    last = redo_log.last_entry(home)
    return last is not None and draft.position >= last.at


def _kept(home: Home, folder: Path) -> Iterator[Draft]:
    """The home's own database counts if it is sound, and has only fallen behind."""
    for number, path in enumerate([*copies.kept(home), home.database]):
        with suppress(InvalidInput):
            yield from_file(home, path, folder / f"kept-{number}")


def _rolled_forward(home: Home, draft: Draft) -> Draft:
    with closing(_connect(draft.database)) as connection:
        replayed = redo_log.replay(home, connection)
        return replace(draft, position=redo_log.position_of(connection), replayed=replayed)


def _follows(later: Draft, earlier: Draft) -> bool:
    with closing(_connect(earlier.database)) as one, closing(_connect(later.database)) as other:
        last = one.execute(_LAST_EVENT).fetchone()
        return not last or bool(other.execute("SELECT 1 FROM events WHERE id = ?", last).fetchone())


def _require_sound(draft: Draft) -> None:
    if damage := loss.damage_in(draft.database):
        raise InvalidInput(f"{draft.source} {loss.damaged(damage)}.")
    with closing(_connect(draft.database)) as connection:
        version = migrations.version_of(connection)
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    if version < 1 or not tables >= _FIRST_TABLES:
        raise InvalidInput(f"{draft.source} holds a database that is not Foundry's.")
    if version > migrations.LATEST:
        raise SchemaError(f"{draft.source} was written by a newer Foundry. Upgrade Foundry.")


def _connect(database: Path) -> sqlite3.Connection:
    """A draft that is cut short is thrown away, so it needs no syncing and no journal on disk."""
    connection = sqlite3.connect(database, isolation_level=None)
    connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")
    return connection
