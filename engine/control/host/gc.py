"""Removing the bulky files of work that finished long ago. The ledger and its events stay."""

import asyncio
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from engine.control.owner import require_owner
from stores import events, times
from stores.database import Tx
from stores.disk.files import delete_tree, size_of
from stores.home import Home
from stores.record import Record
from stores.store import Store
from stores.work import items, runs, sessions
from stores.work.items import Section


class Collected(Record):
    dry_run: bool
    paths: tuple[Path, ...]
    bytes: int


async def collect(store: Store, older_than: timedelta, dry_run: bool = False) -> Collected:
    await require_owner(store)
    cutoff = times.now() - older_than
    paths = tuple(await store.db.read(lambda tx: sorted(_spent(tx, store.home, cutoff))))

    def remove() -> int:
        total = sum(map(size_of, paths))
        for path in () if dry_run else paths:
            delete_tree(path)
        return total

    return Collected(dry_run=dry_run, paths=paths, bytes=await asyncio.to_thread(remove))


def _spent(tx: Tx, home: Home, cutoff: datetime) -> Iterator[Path]:
    def is_spent(item_id: str | None) -> bool:
        item = items.find(tx, item_id) if item_id else None
        return (
            item is not None and item.state.section is Section.SETTLED and item.placed_at < cutoff
        )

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
    for log in (*home.gate_logs.glob("*"), *home.tool_logs.glob("*")):
        if (
            log.stat().st_mtime < min(cutoff, running_since).timestamp()
            and log.name not in mentioned
        ):
            yield log


def _said_by_unfinished_work(tx: Tx) -> str:
    said: list[str] = []
    for item in (*items.in_section(tx, Section.OPEN), *items.in_section(tx, Section.RUNNING)):
        said += (logged.event.to_line() for logged in events.of_item(tx, item.id))
        said += (
            result
            for run in [runs.find(tx, item.id)]
            if run
            for gate in run.gates
            for result in gate.logs
        )
    return "\n".join(said)
