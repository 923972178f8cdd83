"""Deciding what starts next, and why the rest waits. Pure: no clock, no disk, no database."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from stores import times
from stores.settings.hosts import pool_among
from stores.work.items import Lane, State, WorkItem

LANE_PAUSED = "lane paused"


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
    at_once: Mapping[str, int] = field(default_factory=dict)
    """By project, how many items may work in it. One, where it is not listed."""
    run_on: Mapping[str, str] = field(default_factory=dict)
    """By project, its pool. This host, where it is not listed."""
    capacities: Mapping[str, int] = field(default_factory=dict)
    """By pool, what `max_running` is to this host."""
    states: Mapping[str, State] = field(default_factory=dict)
    """Of the items that others depend on."""
    obstacle_to: Callable[[WorkItem], Obstacle | None] = lambda _: None
    """Dear to find out, so asked only where it would decide the verdict."""

    def repository(self, project: str) -> str:
        return self.repositories.get(project, project)

    def pool_of(self, item: WorkItem) -> str | None:
        """None is this host. Work stays where it began, whatever the registry says later."""
        if item.occupying or item.routine:
            return item.pool
        return pool_among(item.run_on, self.run_on.get(item.project))

    def shares(self, item: WorkItem) -> bool:
        return self.at_once.get(item.project, 1) > 1 and not item.works_alone


@dataclass(frozen=True)
class Start:
    reserved_projects: tuple[str, ...] = ()
    pool: str | None = None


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
    """Who holds each repository, and how many slots are taken on this host and each pool."""

    def __init__(self, situation: Situation) -> None:
        self._situation = situation
        self.holders: dict[str, list[WorkItem]] = defaultdict(list)
        self._slots: Counter[str | None] = Counter()
        for item in situation.occupying:
            if not item.aside:
                self.take(item, item.reserved_projects)

    def take(self, item: WorkItem, reserved: Iterable[str]) -> None:
        self._slots[self._situation.pool_of(item)] += item.holds_slot
        for repository in set(map(self._situation.repository, (item.project, *reserved))):
            self.holders[repository].append(item)

    def holders_of(self, projects: Iterable[str]) -> list[WorkItem]:
        repositories = map(self._situation.repository, projects)
        return [holder for each in repositories for holder in self.holders.get(each, ())]

    def in_the_way_of(self, item: WorkItem) -> WorkItem | None:
        """An item that it may not work beside."""
        needed = () if item.reservation_if_free else item.reserved_projects
        shares = self._situation.shares
        for holder in self.holders_of((item.project, *needed)):
            together = shares(item) and shares(holder) and holder.project == item.project
            if not together or holder.sequence == item.sequence:
                return holder
        return None

    def why_full(self, item: WorkItem, *, counting_parked: bool) -> str | None:
        """Work in the merge queue does not count towards `parallel`."""
        others = [it for it in self.holders_of([item.project]) if it.id != item.id]
        working = sum(it.holds_slot or (counting_parked and it.parked) for it in others)
        most = self._situation.at_once.get(item.project, 1)
        return f"repository busy: {working}/{most} at work" if working >= most else None

    def why_no_slot(self, item: WorkItem) -> str | None:
        situation = self._situation
        pool = situation.pool_of(item)
        most = situation.capacities.get(pool) if pool else situation.max_running
        if most is None or self._slots[pool] < most:  # An unknown pool is an obstacle instead.
            return None
        return f"{f'pool {pool}' if pool else 'host'} at capacity {self._slots[pool]}/{most}"


def in_priority_order(waiting: Iterable[WorkItem]) -> list[WorkItem]:
    return sorted(waiting, key=lambda i: (i.lane is not Lane.INTERACTIVE, i.turn, i.id))


def plan(queued: Iterable[WorkItem], situation: Situation) -> list[tuple[WorkItem, PacingDecision]]:
    """A start counts against the items after it."""
    occupancy = Occupancy(situation)
    verdicts, waiting = [], in_priority_order(queued)
    next_alone = _next_alone(waiting, situation, occupancy)
    for item in waiting:
        verdict = judge(item, situation, occupancy)
        first = next_alone.get(situation.repository(item.project))
        is_later = first and situation.shares(item) and item.turn > first.turn
        if first and is_later and isinstance(verdict, Start):
            verdict = Waits(f"repository busy: {first.id} needs it alone")
        if isinstance(verdict, Start):
            occupancy.take(item, verdict.reserved_projects)
        verdicts.append((item, verdict))
    return verdicts


def _next_alone(
    queued: Iterable[WorkItem], situation: Situation, occupancy: Occupancy
) -> dict[str, WorkItem]:
    """By repository, the oldest item that only waits to have it alone. Later work keeps out.

    Behind work that is parked it might wait for days, so there it holds nobody back.
    """
    found: dict[str, WorkItem] = {}
    if max(situation.at_once.values(), default=1) == 1:
        return found
    idle = Occupancy(replace(situation, occupying=()))
    for item in sorted((it for it in queued if it.works_alone), key=lambda it: it.turn):
        needed = (item.project, *(() if item.reservation_if_free else item.reserved_projects))
        stuck = any(holder.parked for holder in occupancy.holders_of(needed))
        if not stuck and isinstance(judge(item, situation, idle), Start):
            for project in needed:
                found.setdefault(situation.repository(project), item)
    return found


def judge(item: WorkItem, situation: Situation, occupancy: Occupancy) -> PacingDecision:
    """The rules, in the order that decides which reason is shown."""
    unlanded = [id_ for id_ in item.depends_on if situation.states.get(id_) is not State.LANDED]
    for id_ in unlanded:
        state = situation.states.get(id_)
        if state is None:
            return Stranded(f"waits on {id_}, which is not in the ledger")
        if not state.is_live:
            return Stranded(f"waits on {id_}, which settled {state}")
    if holder := occupancy.in_the_way_of(item):
        # Behind an item that is only waiting, what they both wait for is the better answer.
        shared = _obstructed(item, situation) if holder.parked else None
        return shared or Waits(f"repository busy: {holder.id}")
    if full := occupancy.why_full(item, counting_parked=True):
        return Waits(full)
    if no_slot := occupancy.why_no_slot(item):
        return Waits(no_slot)
    if item.not_before and item.not_before > situation.now:
        return Waits(f"not before {times.rfc3339(item.not_before)}")
    if unlanded:
        return Waits(f"waits on {unlanded[0]}")
    if item.lane in situation.paused:
        return Waits(LANE_PAUSED)
    if obstructed := _obstructed(item, situation):
        return obstructed
    reserved = () if occupancy.holders_of(item.reserved_projects) else item.reserved_projects
    return Start(reserved, situation.pool_of(item))


def _obstructed(item: WorkItem, situation: Situation) -> Waits | None:
    obstacle = situation.obstacle_to(item)
    if obstacle is None or (obstacle.until and obstacle.until <= situation.now):
        return None
    return Waits(obstacle.reason, obstacle)
