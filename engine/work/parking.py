"""Running work that waits: it keeps its worktree and repository, and has given up its slot.

Work that has stepped aside has given up its repository too, and takes both back to go on.
"""

from dataclasses import dataclass
from functools import partial

from engine.core import claim
from engine.work import lifecycle, transitions
from engine.work.allowance import Allowances, Held
from engine.work.conditions import Conditions
from engine.work.hooks import WorkHooks, caps_on
from engine.work.pacing import LANE_PAUSED, Obstacle, Occupancy
from stores import times
from stores.database import Tx
from stores.dispatch import steps
from stores.work import items, pauses
from stores.work.items import WorkItem


@dataclass(frozen=True)
class Parked:
    item: WorkItem
    obstacle: Obstacle | None
    """None if it only needs a slot."""

    @property
    def needs_owner(self) -> bool:
        return self.obstacle is not None and (self.item.aside or self.obstacle.until is None)


def parked(tx: Tx, conditions: Conditions, hooks: WorkHooks) -> list[Parked]:
    waiting = (item for item in items.occupying(tx) if item.parked and not item.stop_requested)
    return [Parked(item, _obstacle(tx, item, conditions, hooks)) for item in waiting]


def resume_what_may(tx: Tx, conditions: Conditions, hooks: WorkHooks) -> list[Obstacle]:
    """Returns what the rest are waiting for."""
    found = parked(tx, conditions, hooks)
    for each in found:
        reason = _why_wait(tx, each, conditions)
        if reason is None:
            lifecycle.change(tx, each.item.id, transitions.unpark)
            claim.wake(tx, each.item.root_event_id)
        elif not each.item.aside:  # Or it would hide what it is really waiting for.
            lifecycle.change(tx, each.item.id, partial(transitions.park, reason=reason))
    return [each.obstacle for each in found if each.obstacle]


def gets_somewhere(tx: Tx, waiting: Parked, conditions: Conditions) -> bool:
    """Whether an engine should run for its sake."""
    if waiting.item.aside:
        return _why_wait(tx, waiting, conditions) is None
    return not waiting.needs_owner and waiting.item.lane not in pauses.paused(tx)


def look_again(tx: Tx) -> None:
    """Have whatever has stepped aside see now whether its wait is over."""
    for item in items.occupying(tx):
        look_again_at(tx, item)


def look_again_at(tx: Tx, item: WorkItem) -> None:
    if item.aside and (step := steps.next_in(tx, item.root_event_id)):
        steps.save(tx, step.but(wake_at=times.now()))


def _obstacle(tx: Tx, item: WorkItem, conditions: Conditions, hooks: WorkHooks) -> Obstacle | None:
    if item.awaits_provider:
        caps = caps_on(tx, item, hooks)
        allowances = Allowances(tx, conditions, item.unfit_providers)
        ruling = allowances.for_run(item, item.awaits_provider, caps)
        return ruling if isinstance(ruling, Held) else None
    step = steps.next_in(tx, item.root_event_id)
    until = step.wake_at if step else None
    return None if until and until <= times.now() else Obstacle(item.reason, until)


def _why_wait(tx: Tx, waiting: Parked, conditions: Conditions) -> str | None:
    if waiting.obstacle:
        return waiting.obstacle.reason
    taken = Occupancy(conditions.situation(items.occupying(tx)))
    if waiting.item.aside and (holder := taken.in_the_way_of(waiting.item)):
        return f"repository busy: {holder.id}"
    if full := taken.why_full(waiting.item, counting_parked=False):
        return full
    if no_slot := taken.why_no_slot(waiting.item):
        return no_slot
    return LANE_PAUSED if waiting.item.lane in pauses.paused(tx) else None
