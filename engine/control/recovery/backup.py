"""Writing a backup, whether or not an engine runs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from engine.control.owner import require_owner
from engine.gateways.crash_points import crash_point, crash_scope
from stores import times
from stores.disk import locks
from stores.disk.files import delete_tree
from stores.errors import InvalidInput, Refused
from stores.home import Home
from stores.record import Record, Timestamp
from stores.recovery import archive, copies
from stores.store import Store

_WAIT_SECONDS = 60


class BackedUp(Record):
    file: Path
    taken_at: Timestamp
    files: int
    bytes: int


async def back_up(store: Store, file: Path) -> BackedUp:
    await require_owner(store)
    home, target = store.home, file.expanduser().resolve()
    await store.db.transaction(lambda _: None)  # A home that has done nothing yet has no database.
    _require_replaceable(home, target)
    places = {name: str(path) for name, path in places_of(home).items()}
    manifest = archive.Manifest(taken_at=times.now(), home=str(home.root), folders=places)
    async with staging_folder(home) as folder:
        copy = folder / archive.DATABASE
        await store.db.copy(partial(copies.take, target=copy))
        with crash_scope("Backup"):
            crash_point("database copied")
        count = await asyncio.to_thread(archive.write, home, copy, manifest, target)
    size = target.stat().st_size
    return BackedUp(file=target, taken_at=manifest.taken_at, files=count, bytes=size)


def places_of(home: Home) -> dict[str, Path]:
    """The folders that records may name."""
    return archive.folders_of(home) | {"worktrees": home.worktrees.resolve()}


@asynccontextmanager
async def staging_folder(home: Home) -> AsyncIterator[Path]:
    """For one backup or restore at a time. Whatever a killed one left there goes first."""
    home.create()
    lock = await locks.take_lock(home.locks / "staging.lock", _WAIT_SECONDS)
    if lock is None:
        raise Refused(f"Another backup or restore of {home.root} is under way.")
    with lock:
        folder = home.root / "staging"
        await asyncio.to_thread(delete_tree, folder)
        folder.mkdir(mode=0o700)
        try:
            yield folder
        finally:
            await asyncio.to_thread(delete_tree, folder)


def _require_replaceable(home: Home, target: Path) -> None:
    if not target.parent.is_dir():
        raise InvalidInput(f"{target.parent} is not a folder.")
    if target.is_dir():
        raise InvalidInput(f"{target} is a folder. Name a file, such as {target}/foundry.tar.gz.")
    is_the_database = target.parent == home.root and target.name.startswith(home.database.name)
    if target.exists() or is_the_database:
        is_spare = target.is_file() and not is_the_database
        if not (is_spare and (not target.stat().st_size or archive.is_backup(target))):
            raise Refused(f"{target} is not a Foundry backup, and is not replaced by one.")
