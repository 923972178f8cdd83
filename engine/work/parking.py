"""Running work that waits: it keeps its worktree and repository, and has given up its slot."""

from dataclasses import dataclass
from functools import partial

from engine.core import claim
from engine.work import lifecycle, transitions
from engine.work.allowance import Allowances, Held
from engine.work.conditions import Conditions
from engine.work.pacing import LANE_PAUSED, Obstacle, at_capacity
from stores import items, pauses, steps, times
from stores.database import Tx
from stores.work_item import WorkItem


@dataclass(frozen=True)
class Parked:
    item: WorkItem
    obstacle: Obstacle | None
    """None if it only needs a slot."""

    @property
    def needs_owner(self) -> bool:
        return self.obstacle is not None and self.obstacle.until is None


def parked(tx: Tx, conditions: Conditions) -> list[Parked]:
    waiting = (item for item in items.occupying(tx) if item.parked and not item.stop_requested)
    return [Parked(item, _obstacle(tx, item, conditions)) for item in waiting]


def resume_what_may(tx: Tx, conditions: Conditions) -> list[Obstacle]:
    """Returns what the rest are waiting for."""
    found = parked(tx, conditions)
    for each in found:
        if reason := _why_wait(tx, each, conditions.pacing.max_running):
            lifecycle.change(tx, each.item.id, partial(transitions.park, reason=reason))
        else:
            lifecycle.change(tx, each.item.id, transitions.unpark)
            claim.wake(tx, each.item.root_event_id)
    return [each.obstacle for each in found if each.obstacle]


def _obstacle(tx: Tx, item: WorkItem, conditions: Conditions) -> Obstacle | None:
    if item.awaits_provider:
        ruling = Allowances(tx, conditions).for_run(item, item.awaits_provider)
        return ruling if isinstance(ruling, Held) else None
    step = steps.next_in(tx, item.root_event_id)
    until = step.wake_at if step else None
    return None if until and until <= times.now() else Obstacle(item.reason, until)


def _why_wait(tx: Tx, waiting: Parked, max_running: int) -> str | None:
    if waiting.obstacle:
        return waiting.obstacle.reason
    taken = sum(not item.parked for item in items.occupying(tx))
    if taken >= max_running:
        return at_capacity(taken, max_running)
    return LANE_PAUSED if waiting.item.lane in pauses.paused(tx) else None
