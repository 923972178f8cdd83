"""Deciding what starts next, and why the rest waits. Pure: no clock, no disk, no database."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from stores import times
from stores.work.items import Lane, State, WorkItem

LANE_PAUSED = "lane paused"


def at_capacity(running: int, most: int) -> str:
    return f"host at capacity {running}/{most}"


@dataclass(frozen=True)
class Obstacle:
    """Something outside the queue that keeps work waiting: a low disk, a cap, an outage."""

    reason: str
    until: datetime | None = None
    """None if it will not pass by itself."""


@dataclass(frozen=True)
class Situation:
    now: datetime
    max_running: int
    occupying: Collection[WorkItem] = ()
    paused: Collection[Lane] = ()
    repositories: Mapping[str, str] = field(default_factory=dict)
    """By project. An unregistered project is a repository to itself."""
    states: Mapping[str, State] = field(default_factory=dict)
    """Of the items that others depend on."""
    obstacle_to: Callable[[WorkItem], Obstacle | None] = lambda _: None
    """Dear to find out, so asked only where it would decide the verdict."""

    def repository(self, project: str) -> str:
        return self.repositories.get(project, project)


@dataclass(frozen=True)
class Start:
    reserved_projects: tuple[str, ...] = ()


@dataclass(frozen=True)
class Waits:
    reason: str
    obstacle: Obstacle | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Stranded:
    """It depends on something that will not land unless a person acts."""

    reason: str


PacingDecision = Start | Waits | Stranded


class Occupancy:
    """Who holds each repository, and how many of the host's slots are taken."""

    def __init__(self, situation: Situation) -> None:
        self._situation = situation
        self.holders: dict[str, str] = {}
        self.parked = {item.id for item in situation.occupying if item.parked}
        self.slots = 0
        for item in situation.occupying:
            if not item.aside:
                self.take(item, item.reserved_projects)

    def take(self, item: WorkItem, reserved: Iterable[str]) -> None:
        self.slots += not item.parked
        for project in (item.project, *reserved):
            self.holders[self._situation.repository(project)] = item.id

    def holder_of(self, projects: Iterable[str]) -> str | None:
        holders = (self.holders.get(self._situation.repository(name)) for name in projects)
        return next((holder for holder in holders if holder), None)


def in_priority_order(waiting: Iterable[WorkItem]) -> list[WorkItem]:
    return sorted(waiting, key=lambda i: (i.lane is not Lane.INTERACTIVE, i.submitted_at, i.id))


def plan(queued: Iterable[WorkItem], situation: Situation) -> list[tuple[WorkItem, PacingDecision]]:
    """A start counts against the items after it."""
    occupancy = Occupancy(situation)
    verdicts = []
    for item in in_priority_order(queued):
        verdict = judge(item, situation, occupancy)
        if isinstance(verdict, Start):
            occupancy.take(item, verdict.reserved_projects)
        verdicts.append((item, verdict))
    return verdicts


def judge(item: WorkItem, situation: Situation, occupancy: Occupancy) -> PacingDecision:
    """The rules, in the order that decides which reason is shown."""
    unlanded = [id_ for id_ in item.depends_on if situation.states.get(id_) is not State.LANDED]
    for id_ in unlanded:
        state = situation.states.get(id_)
        if state is None:
            return Stranded(f"waits on {id_}, which is not in the ledger")
        if not state.is_live:
            return Stranded(f"waits on {id_}, which settled {state}")
    needed = () if item.reservation_if_free else item.reserved_projects
    if holder := occupancy.holder_of((item.project, *needed)):
        # Behind an item that is only waiting, what they both wait for is the better answer.
        shared = _obstructed(item, situation) if holder in occupancy.parked else None
        return shared or Waits(f"repository busy: {holder}")
    if occupancy.slots >= situation.max_running:
        return Waits(at_capacity(occupancy.slots, situation.max_running))
    if item.not_before and item.not_before > situation.now:
        return Waits(f"not before {times.rfc3339(item.not_before)}")
    if unlanded:
        return Waits(f"waits on {unlanded[0]}")
    if item.lane in situation.paused:
        return Waits(LANE_PAUSED)
    if obstructed := _obstructed(item, situation):
        return obstructed
    return Start(() if occupancy.holder_of(item.reserved_projects) else item.reserved_projects)


def _obstructed(item: WorkItem, situation: Situation) -> Waits | None:
    obstacle = situation.obstacle_to(item)
    if obstacle is None or (obstacle.until and obstacle.until <= situation.now):
        return None
    return Waits(obstacle.reason, obstacle)
