"""Gathering the facts that the pacing rules need, and acting on their verdicts."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache, partial

from engine.core.router import Router
from engine.work import lifecycle, parking, transitions
from engine.work.allowance import Allowances
from engine.work.cohorts import Cohorts, queued
from engine.work.conditions import Conditions
from engine.work.hooks import WorkHooks
from engine.work.pacing import (
    Obstacle,
    Occupancy,
    PacingDecision,
    Situation,
    Start,
    Stranded,
    Waits,
    in_priority_order,
    judge,
    plan,
)
from stores import events, times
from stores.database import Tx
from stores.events import Throttle
from stores.work import items, pauses
from stores.work.items import WorkItem

_RECHECK_OBSTACLES = timedelta(seconds=5)


def schedule(
    tx: Tx, router: Router, conditions: Conditions, hooks: WorkHooks, cohorts: Cohorts
) -> datetime | None:
    """Start what may start. Returns when to look again if nothing else happens first."""
    for hook in hooks:
        hook.queue_due_work(tx, conditions)
    awaited = parking.resume_what_may(tx, conditions, hooks)  # Before new work takes the slots.
    cohorts.catch_up(tx)
    # A start changes why others wait, and others may have depended on a stranded item.
    settled = False
    while not settled:
        fronts = items.among(tx, cohorts.fronts(conditions.registry.at_once))
        situation = read_situation(tx, fronts, conditions)
        verdicts = plan(fronts, situation)
        settled = all(isinstance(verdict, Waits) for _, verdict in verdicts)
        for item, verdict in verdicts:
            if isinstance(verdict, Start):
                _start(tx, router, hooks, item, verdict, situation.now)
            elif isinstance(verdict, Stranded):
                _note_all(tx, cohorts.led_by(item), verdict)
            elif settled:
                _note_all(tx, cohorts.led_by(item, unless_showing=verdict.reason), verdict)
        cohorts.catch_up(tx)
    later = [it.not_before for it in fronts if it.not_before and it.not_before > situation.now]
    later += [it.until for it in awaited if it.until]
    obstacles = (it.obstacle for _, it in verdicts if isinstance(it, Waits) and it.obstacle)
    later += [it.until or situation.now + _RECHECK_OBSTACLES for it in obstacles]
    return min(later, default=None)


def refresh_reasons(tx: Tx, conditions: Conditions) -> None:
    """For controls, so that the reasons are true even while no engine runs."""
    waiting = queued(tx)
    situation = read_situation(tx, waiting, conditions)
    occupancy = Occupancy(situation)
    for item in waiting:
        _note(tx, item, judge(item, situation, occupancy))


def wait_reason(tx: Tx, item: WorkItem, conditions: Conditions) -> str:
    situation = read_situation(tx, [item], conditions)
    return _reason(judge(item, situation, Occupancy(situation)))


def has_work(tx: Tx, conditions: Conditions, hooks: WorkHooks) -> bool:
    """Whether any waiting or due work would get somewhere, now or merely by waiting."""
    parked = parking.parked(tx, conditions, hooks)
    if any(parking.gets_somewhere(tx, it, conditions) for it in parked):
        return True
    if any(hook.has_due_work(tx, conditions) for hook in hooks):
        return True
    waiting = queued(tx)
    whenever = replace(read_situation(tx, waiting, conditions), now=times.END_OF_TIME)
    return any(isinstance(verdict, Start | Stranded) for _, verdict in plan(waiting, whenever))


def read_situation(tx: Tx, waiting: Sequence[WorkItem], conditions: Conditions) -> Situation:
    dependencies = items.among(tx, {id_ for item in waiting for id_ in item.depends_on})
    on_host, on_pool = cache(conditions.obstacle), cache(conditions.obstacle_on)
    situation, allowances = conditions.situation(items.occupying(tx)), Allowances(tx, conditions)

    def obstacle_to(item: WorkItem) -> Obstacle | None:
        # A low disk must not hold back the digest that tells of it.
        if fault := conditions.unreadable if item.routine else on_host(item.project):
            return Obstacle(fault)
        if item.agent is not None and (held := allowances.before_starting(item)):
            return held
        pool = situation.pool_of(item)
        return Obstacle(fault) if pool and (fault := on_pool(pool)) else None

    return replace(
        situation,
        paused=pauses.paused(tx),
        states={item.id: item.state for item in dependencies},
        obstacle_to=obstacle_to,
    )


def _start(
    tx: Tx, router: Router, hooks: WorkHooks, item: WorkItem, verdict: Start, now: datetime
) -> None:
    lifecycle.change(tx, item.id, lambda it: transitions.start(it, now).but(**vars(verdict)))
    root = events.get(tx, item.root_event_id)
    if root.throttle is Throttle.FULL:
        for hook in hooks:
            hook.started(tx, item)
    router.open_chain(tx, root, item.id)


def _note_all(tx: Tx, ids: Sequence[str], verdict: PacingDecision) -> None:
    for item in in_priority_order(items.among(tx, ids)):
        _note(tx, item, verdict)


def _note(tx: Tx, item: WorkItem, verdict: PacingDecision) -> None:
    if isinstance(verdict, Stranded):
        strand = partial(transitions.strand, reason=verdict.reason, now=times.now())
        lifecycle.change(tx, item.id, strand)
    elif item.reason != _reason(verdict):
        items.save(tx, item.but(reason=_reason(verdict)))


def _reason(verdict: PacingDecision) -> str:
    return transitions.READY if isinstance(verdict, Start) else verdict.reason
