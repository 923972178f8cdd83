"""What the owner can do about an item without changing its state, as an `Action` would."""

from enum import StrEnum

from engine.control.work.queue import Row
from engine.work import transitions
from stores.errors import Refused
from stores.work.items import SYSTEM, Kind, Section, State, WorkItem

_WORDED = (Kind.TASK, Kind.CAMPAIGN_CYCLE, Kind.MAJOR_UPGRADE)


class Direction(StrEnum):
    """Each is named as its `queue` command is."""

    EDIT = "edit"
    TOP = "top"
    FOLLOW_UP = "follow-up"
    ASK = "ask"


def available(row: Row) -> list[Direction]:
    return [each for each in Direction if refusal(each, row) is None]


def refusal(direction: Direction, row: Row) -> str | None:
    return Refused.by(lambda: require(direction, row))


def require(direction: Direction, row: Row) -> None:
    """Raises Refused, saying why."""
    item = row.item
    waits = item.state.section is Section.QUEUED
    match direction:
        case Direction.EDIT:
            unstarted = waits or item.stranded
            transitions.require(item, unstarted, direction, "an item that has not started")
            if item.kind not in _WORDED or item.agent is None or item.taken_up:
                raise Refused(f"No agent reads the objective of {item.id}, so it cannot change.")
        case Direction.TOP:
            transitions.require(item, waits, direction, "an item that has not started")
        case Direction.FOLLOW_UP:
            transitions.require(item, item.state is State.LANDED, direction, "a landing")
            if item.outcome.landed_commit is None:
                raise Refused(f"{item.id} put nothing on trunk, so there is nothing to build on.")
            if row.reverted_by:
                raise Refused(f"{item.id} was reverted, so there is nothing to build on.")
        case Direction.ASK if not _has_work_to_read(item):
            why = "has not started" if waits or item.stranded else "did no work in a repository"
            raise Refused(f"{item.id} {why}, so there is nothing to ask about.")


def _has_work_to_read(item: WorkItem) -> bool:
    if item.outcome.landed_commit or item.outcome.preservation_ref:
        return True
    elsewhere = item.routine or item.project == SYSTEM or item.kind is Kind.LOOP
    return item.started_at is not None and not elsewhere
