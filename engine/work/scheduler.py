"""Gathering the facts that the pacing rules need, and acting on their verdicts."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache, partial

from engine.core import claim
from engine.core.router import Router
from engine.work import campaign_ledger, lifecycle, transitions
from engine.work.allowance import Allowances, Held
from engine.work.conditions import Conditions
from engine.work.pacing import Obstacle, Occupancy, Situation, Start, Stranded, Verdict, judge, plan
from stores import events, items, pauses, steps, times
from stores.database import Tx
from stores.events import Throttle
from stores.items import ItemFilter
from stores.work_item import Section, State, WorkItem

_RECHECK_OBSTACLES = timedelta(seconds=5)


def schedule(tx: Tx, router: Router, conditions: Conditions) -> datetime | None:
    """Start what may start. Returns when to look again if nothing else happens first."""
    awaited = _resume_parked(tx, conditions)
    while True:
        queued = _queued(tx)
        situation = survey(tx, queued, conditions)
        verdicts = plan(queued, situation)
        for item, verdict in verdicts:
            if isinstance(verdict, Start):
                _start(tx, router, item, verdict, situation.now)
            else:
                _note(tx, item, verdict)
        if not any(isinstance(verdict, Stranded) for _, verdict in verdicts):
            break  # Otherwise others may have depended on the stranded one.
    later = [item.not_before for item in queued if item.not_before]
    later += [it.until for it in awaited if it.until]
    later += [it.until or situation.now + _RECHECK_OBSTACLES for it in situation.obstacles.values()]
    return min((moment for moment in later if moment > situation.now), default=None)


def refresh_reasons(tx: Tx, conditions: Conditions) -> None:
    """For controls, so that the reasons are true even while no engine runs."""
    queued = _queued(tx)
    situation = survey(tx, queued, conditions)
    occupancy = Occupancy(situation)
    for item in queued:
        _note(tx, item, judge(item, situation, occupancy))


def wait_reason(tx: Tx, item: WorkItem, conditions: Conditions) -> str:
    situation = survey(tx, [item], conditions)
    return _reason(judge(item, situation, Occupancy(situation)))


def has_work(tx: Tx, conditions: Conditions) -> bool:
    """Whether any waiting item would get somewhere, now or merely by waiting."""
    paused, queued = pauses.paused(tx), _queued(tx)
    for item, obstacle in _parked(tx, conditions):
        if item.lane not in paused and (obstacle is None or obstacle.until):
            return True
    whenever = replace(survey(tx, queued, conditions), now=times.END_OF_TIME)
    return any(isinstance(verdict, Start | Stranded) for _, verdict in plan(queued, whenever))


def waits_for_owner(tx: Tx, parked: WorkItem, conditions: Conditions) -> bool:
    waits = (obstacle for item, obstacle in _parked(tx, conditions) if item.id == parked.id)
    return any(obstacle and obstacle.until is None for obstacle in waits)


def survey(tx: Tx, queued: Sequence[WorkItem], conditions: Conditions) -> Situation:
    dependencies = (items.find(tx, id_) for id_ in {d for item in queued for d in item.depends_on})
    on_host, allowances = cache(conditions.obstacle), Allowances(tx, conditions)

    def obstacle_to(item: WorkItem) -> Obstacle | None:
        if fault := on_host(item.project):
            return Obstacle(fault)
        return None if item.agent is None else allowances.before_starting(item)

    return Situation(
        now=times.now(),
        max_running=conditions.pacing.max_running,
        occupying=items.occupying(tx),
        paused=pauses.paused(tx),
        repositories={project.name: project.repository for project in conditions.registry.projects},
        states={item.id: item.state for item in dependencies if item},
        obstacles={item.id: found for item in queued if (found := obstacle_to(item))},
    )


def _queued(tx: Tx) -> list[WorkItem]:
    return items.in_section(tx, Section.QUEUED, ItemFilter(states=(State.QUEUED,)))


def _start(tx: Tx, router: Router, item: WorkItem, verdict: Start, now: datetime) -> None:
    lifecycle.change(
        tx,
        item.id,
        lambda it: transitions.start(it, now).but(reserved_projects=verdict.reserved_projects),
    )
    root = events.get(tx, item.root_event_id)
    if root.throttle is Throttle.FULL:
        campaign_ledger.carry_forward(tx, item)
    router.open_chain(tx, root, item.id)


def _note(tx: Tx, item: WorkItem, verdict: Verdict) -> None:
    if isinstance(verdict, Stranded):
        strand = partial(transitions.strand, reason=verdict.reason, now=times.now())
        lifecycle.change(tx, item.id, strand)
    elif item.reason != _reason(verdict):
        items.save(tx, item.but(reason=_reason(verdict)))


def _reason(verdict: Verdict) -> str:
    return transitions.READY if isinstance(verdict, Start) else verdict.reason


def _parked(tx: Tx, conditions: Conditions) -> list[tuple[WorkItem, Obstacle | None]]:
    """Each parked item, with what still keeps it waiting."""
    found: list[tuple[WorkItem, Obstacle | None]] = []
    for item in items.occupying(tx):
        step = steps.next_in(tx, item.root_event_id) if item.parked else None
        if step is None or item.stop_requested:
            continue
        if item.awaits_provider:
            ruling = Allowances(tx, conditions).for_run(item, item.awaits_provider)
            found.append((item, ruling if isinstance(ruling, Held) else None))
        else:
            due = step.wake_at is not None and step.wake_at <= times.now()
            found.append((item, None if due else Obstacle(item.reason, step.wake_at)))
    return found


def _resume_parked(tx: Tx, conditions: Conditions) -> list[Obstacle]:
    """Work that has waited its time takes a free slot before anything new does."""
    cap, paused = conditions.pacing.max_running, pauses.paused(tx)
    parked = _parked(tx, conditions)
    for item, obstacle in parked:
        taken = sum(not each.parked for each in items.occupying(tx))
        if obstacle or item.lane in paused or taken >= cap:
            why = (
                obstacle.reason
                if obstacle
                else f"host at capacity {taken}/{cap}"
                if taken >= cap
                else "lane paused"
            )
            lifecycle.change(tx, item.id, partial(transitions.park, reason=why))
        else:
            lifecycle.change(tx, item.id, transitions.unpark)
            claim.wake(tx, item.root_event_id)
    return [obstacle for _, obstacle in parked if obstacle]
