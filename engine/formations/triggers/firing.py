"""Queueing a trigger's workflow, from the files as its owner approved them, or saying why not."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from engine.core.recording import record, root_envelope
from engine.formations.triggers.lineage import triggers_behind
from engine.formations.workflows import walk
from engine.formations.workflows.language.event_filter import facts_of, matches
from engine.formations.workflows.language.on import On
from engine.formations.workflows.language.reading import read
from engine.formations.workflows.language.templates import TemplateFault, fill
from engine.formations.workflows.payloads import Triggered, WorkflowRequested, goal_among
from engine.gateways.crash_points import crash_point, crash_scope
from engine.work import admission
from engine.work.conditions import Conditions
from stores import times
from stores.database import Tx, all_or_nothing
from stores.errors import FoundryError, Refused, StoreError
from stores.events import Event, Logged
from stores.hosting import triggers
from stores.hosting.firings import Firing, FiringKind
from stores.hosting.triggers import Trigger
from stores.record import Json
from stores.text import counted, one_line
from stores.work import items, workflow_runs
from stores.work.items import ItemFilter, Section, State

MOST_QUEUED = 50

log = logging.getLogger(__name__)


class _Overlaps(Refused):
    pass


def entries_of(tx: Tx, trigger: Trigger) -> tuple[On, ...]:
    file = triggers.approved_files(tx, trigger.name)[0]
    return read(file.path, file.text).workflow.on


def consider(tx: Tx, conditions: Conditions, trigger: Trigger, news: Sequence[Logged]) -> Trigger:
    """The first entry that matches an event is the one that it starts."""
    filters = [(on, wanted) for on in entries_of(tx, trigger) if (wanted := on.wanted)]
    for logged in news:
        event = logged.event
        try:
            on = next((on for on, it in filters if matches(it, event, trigger.project)), None)
        except TemplateFault as fault:
            trigger = _not_started(trigger, event.occurred_at, fault)
        else:
            trigger = _on_event(tx, conditions, trigger, on, logged) if on else trigger
    return trigger.but(seen=news[-1].seq)


def _on_event(tx: Tx, conditions: Conditions, trigger: Trigger, on: On, logged: Logged) -> Trigger:
    at, now, behind = logged.event.occurred_at, times.now(), triggers_behind(tx, logged)
    if trigger.name in behind:
        why = "its own run led to the event"
        return trigger.noting(Firing(at=at, fate=FiringKind.CIRCULAR, reason=why))
    # A circle that leaves Foundry and comes back cannot be traced, but it can be starved.
    started = tuple(it for it in trigger.started if it > now - timedelta(days=1))
    if len(started) >= on.max_per_day:
        why = f"events have started it {counted(len(started), 'time')} in a day (max_per_day)"
        return _not_started(trigger, at, Refused(why))
    after = fire(tx, conditions, trigger, on, at, facts_of(logged.event), behind)
    return after.but(started=(*started, now)) if after.history.recent[0].event_id else after


def fire(
    tx: Tx,
    conditions: Conditions,
    trigger: Trigger,
    on: On,
    at: datetime,
    event: Json,
    behind: Collection[str] = (),
) -> Trigger:
    """Returns it with the firing noted, for the caller to save in the same transaction."""
    cause = Triggered(event_id=event["id"], by=(*sorted(behind), trigger.name))
    try:
        _require_room(tx, trigger, on)
        with all_or_nothing(tx):
            root = _queue(tx, conditions, trigger, on, event, cause)
    except StoreError:
        raise
    except FoundryError as error:
        return _not_started(trigger, at, error)
    with crash_scope("Trigger"):
        crash_point("queued")
    return trigger.noting(Firing(at=at, fate=FiringKind.FIRED, event_id=root.id))


def _require_room(tx: Tx, trigger: Trigger, on: On) -> None:
    """A run that has asked its owner a question has not finished, nor has the answer's item."""
    runs = ItemFilter(source=trigger.source, pieces=True)
    queued = items.count(tx, Section.QUEUED, runs)
    if queued >= MOST_QUEUED:
        raise _Overlaps(f"{MOST_QUEUED} of its runs are queued already")
    if on.skips_overlap:
        if queued or items.count(tx, Section.RUNNING, runs):
            raise _Overlaps("its last run had not finished")
        if items.count(tx, Section.OPEN, replace(runs, states=(State.NEEDS_DECISION,))):
            raise _Overlaps("its last run was waiting for your answer")


def _queue(
    tx: Tx, conditions: Conditions, trigger: Trigger, on: On, event: Json, cause: Triggered
) -> Event:
    project = conditions.registry.get(trigger.project)
    if project.skip:
        raise Refused(f"{project.name} is skipped: {project.skip}")
    request = WorkflowRequested(
        workflow=str(trigger.file),
        vars=trigger.vars | fill(on.vars, {"event": event}),
        agent_provider=trigger.agent,
        triggered=cause,
    )
    run = walk.begin("", triggers.approved_files(tx, trigger.name), request.vars, request.budget)
    ticket = replace(request.ticket(), origin=one_line(f"trigger {trigger.name}, on {on}"))
    goal = goal_among(walk.outermost(run).vars | request.vars)
    root = record(tx, request, root_envelope(project.name, trigger.source))
    item = admission.admit(
        tx, root, replace(ticket, objective=goal or ticket.objective), conditions
    )
    workflow_runs.save(tx, run.but(item_id=item.id))
    return root


def _not_started(trigger: Trigger, at: datetime, error: FoundryError) -> Trigger:
    """It makes no event of this, or a trigger on that event could go round without a run."""
    fate = FiringKind.OVERLAPPED if isinstance(error, _Overlaps) else FiringKind.REFUSED
    reason = one_line(str(error), 300)
    if fate is FiringKind.REFUSED and reason not in [
        it.reason for it in trigger.history.recent[:1]
    ]:
        log.warning("Trigger %s started nothing: %s", trigger.name, reason)
    return trigger.noting(Firing(at=at, fate=fate, reason=reason))
