"""Routine work: reports on the whole home, which belong to no project and change no repository."""

import errno
from functools import partial
from pathlib import Path

from engine.change.requests import RunRequested
from engine.work import lifecycle, transitions
from engine.work.admission import Ticket
from stores import times
from stores.database import Tx
from stores.disk.files import write_atomically
from stores.errors import FoundryError
from stores.work import items
from stores.work.items import SYSTEM, ItemFilter, Kind, Section, State, WorkItem


class RoutineRequested(RunRequested):
    workflow: str = "digest"


def routine_ticket(objective: str) -> Ticket:
    """It names no agent, so no cap or outage holds it back. Two never run at once."""
    return Ticket(Kind.WORKFLOW, objective, reserved_projects=(SYSTEM,), routine=True)


def todays_report(folder: Path) -> Path:
    return folder / f"{times.today()}.md"


def write_report(path: Path, content: str) -> None:
    try:
        write_atomically(path, content.encode())
    except OSError as error:
        if error.errno == errno.ENOSPC:  # The engine runs the step again when there is room.
            raise
        raise FoundryError(f"Cannot write {path}: {error.strerror}.") from None


def supersede_failures(tx: Tx, succeeded: WorkItem) -> None:
    """Once a report is written, nobody need attend to the earlier tries at it."""
    reason, now = f"superseded by {succeeded.id}", times.now()
    for item in items.in_section(tx, Section.OPEN, ItemFilter(states=(State.FAILED,))):
        if item.routine and item.objective == succeeded.objective:
            done = partial(transitions.supersede, reason=reason, disposition=item.outcome, now=now)
            lifecycle.change(tx, item.id, done)
