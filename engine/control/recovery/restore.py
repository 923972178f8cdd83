"""Putting a database back, in a home that is empty or has lost its own.

All of it is prepared in a staging folder. While the files change places, the home carries a note
that it has no database, so a kill leaves it refusing work until the restore is run again.
"""

import asyncio
import filecmp
import os
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from engine.control.owner import NOT_FOR_AGENTS, require_owner
from engine.control.recovery import drafts
from engine.control.recovery.backup import places_of, staging_folder
from engine.control.recovery.catching_up import CaughtUp, catch_up
from engine.control.recovery.drafts import Draft
from engine.gateways.crash_points import crash_point, crash_scope
from stores import times
from stores.database import Database, Tx
from stores.disk import event_log, locks
from stores.errors import DatabaseLost, Refused
from stores.home import Home
from stores.missions import campaigns, initiatives
from stores.record import Record, Timestamp
from stores.recovery import archive, copies, exported, loss, redo_log
from stores.recovery.relocation import relocate
from stores.store import Store
from stores.work import items
from stores.work.items import Section

_ENGINE_STOP_SECONDS = 10


class Restored(Record):
    source: Path | None = None
    """None if it was rebuilt from nothing but the home's logs, or began afresh."""
    taken_at: Timestamp | None = None
    afresh: bool = False
    replayed: int = 0
    """Transactions since the copy, from the redo log."""
    caught_up: CaughtUp | None = None
    """What had to be worked out, because the redo log did not lead all the way."""
    items: int
    set_aside: Path | None = None


async def restore(store: Store, file: Path | None = None, *, afresh: bool = False) -> Restored:
    """Without a file, from the home's own copies."""
    home = store.home
    async with staging_folder(home) as folder:
        was_lost = await _require_restorable(store, has_file=file is not None or afresh)
        given = drafts.empty(folder / "given") if afresh else None
        if file:
            file = file.expanduser().resolve()
            given = await asyncio.to_thread(drafts.from_file, home, file, folder / "given")
        async with _without_an_engine(home):
            await store.db.close()
            # The log and the copies of a home that had done no work lead nowhere.
            continues = was_lost and not afresh
            if continues or given is None:
                given = await asyncio.to_thread(drafts.furthest_forward, home, given, folder)
            ready = folder / "ready.db"
            caught_up = await _prepare(store, given, ready, continues=continues, afresh=afresh)
            aside = await asyncio.to_thread(_install, home, given, ready, was_lost, continues)
            await store.db.copy(partial(copies.take_todays, home))
    return Restored(
        source=given.source,
        taken_at=given.taken_at,
        afresh=afresh,
        replayed=given.replayed,
        caught_up=caught_up,
        items=await store.db.read(_count_items),
        set_aside=aside,
    )


async def require_empty(store: Store) -> None:
    if await store.db.read(_has_work):
        raise Refused(
            f"{store.home.database} is sound and holds work, which a restore never replaces."
            " To look into a backup, set FOUNDRY_HOME to an empty folder and restore it there."
        )


async def _require_restorable(store: Store, has_file: bool) -> bool:
    """Returns whether the home has lost its database, as opposed to being empty."""
    try:
        await store.db.verify()
    except DatabaseLost as lost:
        if os.environ.get("FOUNDRY_WORK_ITEM"):  # With no database to ask, it may be this home's.
            raise Refused(NOT_FOR_AGENTS) from None
        if lost.cause == loss.HALF_RESTORED and not has_file:
            raise Refused(f"{store.home.database} {lost.cause}. Name the backup again.") from None
        return lost.cause != loss.HALF_RESTORED
    await require_owner(store)
    await require_empty(store)
    if not has_file:
        raise Refused(f"{store.home.root} has lost no database. To fill it, name a backup.")
    return False


def _has_work(tx: Tx) -> bool:
    return bool(_count_items(tx) or campaigns.names(tx) or initiatives.by_name(tx))


def _count_items(tx: Tx) -> int:
    return sum(items.count(tx, section) for section in Section)


@asynccontextmanager
async def _without_an_engine(home: Home) -> AsyncIterator[None]:
    """A lasting engine stops when it meets the loss, and the other kinds yield to its lock."""
    async with _held(home.lasting_lock), _held(home.engine_lock):
        yield


@asynccontextmanager
async def _held(path: Path) -> AsyncIterator[None]:
    lock = await locks.take_lock(path, _ENGINE_STOP_SECONDS)
    if lock is None:
        raise Refused(
            f"An engine (pid {locks.holder(path)}) is running on this home."
            " Stop it, and restore again. Its agents will carry on."
        )
    with lock:
        lock.sign()
        yield


async def _prepare(
    store: Store, draft: Draft, ready: Path, *, continues: bool, afresh: bool
) -> CaughtUp | None:
    """The draft's folder serves as a home, so it is migrated and written as any database is."""
    home, db, caught_up = store.home, Database(Home(draft.database.parent)), None
    try:
        if afresh:
            await db.transaction(exported.begin_afresh)
        elif not await _is_whole(home, db, draft, continues):
            caught_up = await _catch_up(store, db, draft, continues)
        await db.read(partial(copies.take, target=ready))
    finally:
        await db.close()
    return caught_up


async def _is_whole(home: Home, db: Database, draft: Draft, continues: bool) -> bool:
    """It is the database as it was when it was lost, so the next engine need only carry on."""
    is_from_here = draft.replayed or not draft.manifest or draft.manifest.home == str(home.root)
    if not (continues and is_from_here and drafts.reaches_the_end(home, draft)):
        return False
    return await db.read(
        lambda tx: (
            not exported.are_of_another_home(tx, home)
            and next(exported.unknown_to(tx, home), None) is None
        )
    )


async def _catch_up(store: Store, db: Database, draft: Draft, continues: bool) -> CaughtUp:
    home = store.home
    is_foreign = await db.read(partial(exported.are_of_another_home, home=home))
    if is_foreign and continues:
        raise Refused(
            f"{draft.source} is of another home: it has none of the events in {home.events}."
            " To replace this home's history with it, run `foundry restore --afresh` first."
        )

    def settle_in(tx: Tx) -> None:
        relocate(tx, draft.manifest.folders if draft.manifest else {}, places_of(home))
        if not any(home.events.glob("*.jsonl")):
            event_log.start_over(tx)
        last = redo_log.last_entry(home)  # Or it would look older than the home.
        redo_log.move_past(tx, max(redo_log.position_of(tx), last.at if last else 0))

    await db.transaction(settle_in)
    # The backup's settings and transcripts are not in place yet.
    unpacked = Store(Home(draft.database.parent))
    uses_own = store.registry.path.exists() and (continues or not unpacked.registry.path.exists())
    return await catch_up(db, home, store if uses_own else unpacked, with_events=not is_foreign)


def _install(home: Home, draft: Draft, ready: Path, was_lost: bool, continues: bool) -> Path | None:
    """Blocking. Returns where whatever was in the way has gone."""
    home.set_aside.mkdir(mode=0o700, exist_ok=True)
    stamp = f"{times.now().astimezone():%Y-%m-%d-%H%M%S}-"
    aside = Path(tempfile.mkdtemp(prefix=stamp, dir=home.set_aside))
    with crash_scope("Restore"):
        crash_point("prepared")
        if not home.loss_note.exists():
            loss.note(home, loss.HALF_REPLACED if was_lost else loss.HALF_RESTORED)
        for name in draft.files:
            _put_back(home, draft.database.parent, name, aside, replace=not was_lost)
        crash_point("files in place")
        history = [] if continues else [home.redo_log, *copies.kept(home)]
        for path in (*loss.journals_of(home.database), home.database, *history):
            with suppress(FileNotFoundError):
                path.rename(aside / path.name)
        crash_point("set aside")
        ready.rename(home.database)
        crash_point("database in place")
        home.loss_note.unlink()
    for folder in (aside, home.set_aside):
        with suppress(OSError):  # It holds something.
            folder.rmdir()
    return aside if aside.exists() else None


def _put_back(home: Home, folder: Path, name: Path, aside: Path, replace: bool) -> None:
    """What a home has kept through losing its database is newer than the backup's."""
    source, target = folder / name, archive.place_of(home, str(name))
    assert target is not None, "unpacking has checked it"
    target = target.resolve()
    if target.exists():
        if not replace or filecmp.cmp(source, target, shallow=False):
            return
        (aside / name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        shutil.copy2(target, aside / name)
    for parent in reversed([it for it in target.parents if not it.exists()]):
        parent.mkdir(mode=0o700)
    # It may be bound for another file system, where moving is copying.
    shutil.move(source, near := target.with_name(f".{target.name}.draft"))
    near.replace(target)
