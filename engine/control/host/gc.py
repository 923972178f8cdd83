"""Removing the bulky files of work that finished long ago, and idle warm worktrees.

The ledger and its events stay.
"""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from engine.change.worktree.pool_limits import surplus_slots
from engine.change.worktree.spent_refs import attempt_refs, drop_attempts
from engine.change.worktree.trash import Trash
from engine.control.owner import require_owner
from engine.control.work.board import known_projects
from engine.gateways.git import Repository
from stores import events, times
from stores.database import Tx
from stores.disk.files import delete_tree, size_of
from stores.errors import FoundryError
from stores.home import Home
from stores.record import Record
from stores.store import Store
from stores.work import items, runs, sessions
from stores.work.items import Section, WorkItem


class Collected(Record):
    dry_run: bool
    paths: tuple[Path, ...]
    bytes: int
    refs: tuple[str, ...] = ()
    """Those that kept the attempts of finished work."""


async def collect(store: Store, older_than: timedelta, dry_run: bool = False) -> Collected:
    await require_owner(store)
    cutoff = times.now() - older_than
    files = await store.db.read(lambda tx: sorted(_spent(tx, store.home, cutoff)))
    slots = await surplus_slots(store, keep_idle=False)
    trash = Trash(store.home)
    paths = (*files, *(slot.folder for slot in slots), *trash.contents())

    def remove() -> int:
        total = 0
        for path in paths:
            with suppress(FileNotFoundError):  # An item has just leased it.
                total += size_of(path)
        if not dry_run:
            for path in files:
                delete_tree(path)
            for slot in slots:
                slot.discard()
            if emptying := trash.start_emptying():
                emptying.wait()
        return total

    refs: list[str] = []
    for project in known_projects(store):
        with suppress(FoundryError, OSError):  # `foundry doctor` reports a missing repository.
            repository = await Repository.of(store.home, project)
            kept = await attempt_refs(repository)
            spent = await store.db.read(partial(_finished, item_ids=kept, cutoff=cutoff))
            await drop_attempts(repository, () if dry_run else spent)
            refs += (ref for item_id in spent for ref in kept[item_id])
    size = await asyncio.to_thread(remove)
    return Collected(dry_run=dry_run, paths=paths, bytes=size, refs=tuple(refs))


def _finished(tx: Tx, item_ids: Iterable[str], cutoff: datetime) -> list[str]:
    """An id that this home does not know may be another home's, on the same repository."""
    leads = {id_: items.lead_of(piece) for id_ in item_ids if (piece := items.in_piece(tx, id_))}
    return [id_ for id_, lead in leads.items() if _settled_before(lead, cutoff)]


def _settled_before(item: WorkItem, cutoff: datetime) -> bool:
    return item.state.section is Section.SETTLED and item.placed_at < cutoff


def _spent(tx: Tx, home: Home, cutoff: datetime) -> Iterator[Path]:
    def is_spent(item_id: str | None) -> bool:
        item = items.find(tx, item_id) if item_id else None
        return item is not None and _settled_before(item, cutoff)

    spent_sessions = {s.id for s in sessions.started_before(tx, cutoff) if is_spent(s.item_id)}
    for file in home.agent_sessions.glob("*"):
        if file.name.partition(".")[0] in spent_sessions:
            yield file
    for trace_folder in home.evidence.glob("*"):
        archives = list(trace_folder.glob("*"))
        spent = [archive for archive in archives if is_spent(archive.name)]
        yield from [trace_folder] if spent and spent == archives else spent
    # Logs have no owner on record, so they go by age, unless unfinished work refers to them.
    mentioned = _said_by_unfinished_work(tx)
    running_since = min((item.placed_at for item in items.occupying(tx)), default=cutoff)
    before = min(cutoff, running_since).timestamp()
    for log in (*home.gate_logs.glob("*"), *home.tool_logs.glob("*")):
        if log.stat().st_mtime < before and log.name not in mentioned:
            yield log


def _said_by_unfinished_work(tx: Tx) -> str:
    said: list[str] = []
    for item in (*items.in_section(tx, Section.OPEN), *items.in_section(tx, Section.RUNNING)):
        said += (logged.event.to_line() for logged in events.of_item(tx, item.id))
        if run := runs.find(tx, item.id):
            said += (log for gate in run.gates for log in gate.logs)
    return "\n".join(said)
