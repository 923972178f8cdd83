"""Gathering the facts that the pacing rules need, and acting on their verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from engine.core import claim
from engine.core.router import Router
from engine.gateways import disk
from engine.work import lifecycle, transitions
from engine.work.pacing import Occupancy, Situation, Start, Stranded, Verdict, judge, plan
from stores import events, items, pauses, steps, times
from stores.database import Tx
from stores.errors import FoundryError, SettingsError
from stores.home import Home
from stores.items import ItemFilter
from stores.settings.pacing import Pacing
from stores.settings.registry import Registry
from stores.store import Store
from stores.work_item import Section, State, WorkItem

_RECHECK_OBSTACLES = timedelta(seconds=5)


@dataclass(frozen=True)
class Conditions:
    """The settings in force."""

    home: Home
    pacing: Pacing
    registry: Registry
    unreadable: str | None = None
    """Starting work without its settings would fail it, so it waits for them to be mended."""

    @classmethod
    def of(cls, store: Store) -> "Conditions":
        try:
            pacing = store.pacing.current()
        except SettingsError:
            pacing = Pacing()
        try:
            store.agents.current()
            return cls(store.home, pacing, store.registry.current())
        except SettingsError as error:
            return cls(store.home, pacing, Registry(), f"settings unreadable: {error}")

    def obstacle(self, name: str) -> str | None:
        project = self.registry.find(name)
        places = [self.home.root, self.home.worktrees, *([project.path] if project else [])]
        try:
            return self.unreadable or disk.shortage(places)
        except FoundryError as error:
            return f"settings unreadable: {error}"


def schedule(tx: Tx, router: Router, conditions: Conditions) -> datetime | None:
    """Start what may start. Returns when to look again if nothing else happens first."""
    _resume_parked(tx, conditions)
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
    later += [situation.now + _RECHECK_OBSTACLES] if situation.obstacles else []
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
    """Whether any queued item would get somewhere, now or merely by waiting."""
    queued = _queued(tx)
    whenever = replace(survey(tx, queued, conditions), now=times.END_OF_TIME)
    return any(isinstance(verdict, Start | Stranded) for _, verdict in plan(queued, whenever))


def survey(tx: Tx, queued: Sequence[WorkItem], conditions: Conditions) -> Situation:
    dependencies = (items.find(tx, id_) for id_ in {d for item in queued for d in item.depends_on})
    projects = {item.project for item in queued}
    return Situation(
        now=times.now(),
        max_running=conditions.pacing.max_running,
        occupying=items.occupying(tx),
        paused=pauses.paused(tx),
        repositories={project.name: project.repository for project in conditions.registry.projects},
        states={item.id: item.state for item in dependencies if item},
        obstacles={name: found for name in projects if (found := conditions.obstacle(name))},
    )


def _queued(tx: Tx) -> list[WorkItem]:
    return items.in_section(tx, Section.QUEUED, ItemFilter(states=(State.QUEUED,)))


def _start(tx: Tx, router: Router, item: WorkItem, verdict: Start, now: datetime) -> None:
    lifecycle.change(
        tx,
        item.id,
        lambda it: transitions.start(it, now).but(reserved_projects=verdict.reserved_projects),
    )
    router.open_chain(tx, events.get(tx, item.root_event_id), item.id)


def _note(tx: Tx, item: WorkItem, verdict: Verdict) -> None:
    if isinstance(verdict, Stranded):
        strand = partial(transitions.strand, reason=verdict.reason, now=times.now())
        lifecycle.change(tx, item.id, strand)
    elif item.reason != _reason(verdict):
        items.save(tx, item.but(reason=_reason(verdict)))


def _reason(verdict: Verdict) -> str:
    return transitions.READY if isinstance(verdict, Start) else verdict.reason


def _resume_parked(tx: Tx, conditions: Conditions) -> None:
    """Work that has waited its time takes a free slot before anything new does."""
    occupying = items.occupying(tx)
    free = conditions.pacing.max_running - sum(not item.parked for item in occupying)
    for item in occupying:
        step = steps.next_in(tx, item.root_event_id) if item.parked else None
        if free > 0 and step and step.wake_at and step.wake_at <= times.now():
            lifecycle.change(tx, item.id, transitions.unpark)
            claim.wake(tx, item.root_event_id)
            free -= 1
