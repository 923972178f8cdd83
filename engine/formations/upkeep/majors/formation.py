"""Planning the night's major upgrades, and queueing them once its summary is written."""

from functools import partial
from typing import TypeAlias

from engine.core import Mutator, Observer, Outcome, StepContext
from engine.core.recording import record, root_envelope
from engine.formations.dependencies.updates import majors
from engine.formations.dependencies.updates.brief import UpdateBrief
from engine.formations.dependencies.updates.major_history import (
    caps_in_force,
    majors_of,
    upgrade_tasks,
)
from engine.formations.dependencies.updates.majors import Upgrade
from engine.formations.dependencies.updates.payloads import (
    DependencyUpdatesClassified,
    MajorUpgradesPlanned,
    ProjectMaintenanceCompleted,
)
from engine.formations.formation import Formation
from engine.formations.tasks.continuation import continuation
from engine.formations.tasks.payloads import ExecutionRequested
from engine.formations.upkeep.nightly.payloads import (
    MaintenanceSummaryRequested,
    MaintenanceSummaryWritten,
)
from engine.work import admission, lifecycle
from engine.work.admission import Ticket
from engine.work.conditions import Conditions
from engine.work.recall import recall_cause
from stores import events
from stores.database import Tx
from stores.text import counted
from stores.work import items
from stores.work.items import Kind, Lane, State

_ORIGIN = "nightly majors lane"
_Trigger: TypeAlias = MaintenanceSummaryRequested | DependencyUpdatesClassified


class PlanMajorUpgrades(Observer[_Trigger]):
    name = "Plan Major Upgrades"

    def accepts(self, payload: _Trigger) -> bool:
        return isinstance(payload, MaintenanceSummaryRequested) or payload.phase == "review"

    async def run(self, payload: _Trigger, step: StepContext) -> Outcome:
        if isinstance(payload, DependencyUpdatesClassified):
            review, briefs = True, [(step.event.project, payload.brief, True)]
        else:
            review, briefs = False, await step.read(partial(_briefs_of_the_night, night=payload))
        caps, warning = caps_in_force()
        projects = [await majors_of(step.store, *each) for each in briefs]
        planned = MajorUpgradesPlanned(
            upgrades=tuple(majors.plan(projects, caps)),
            per_project_cap=caps.per_project,
            per_night_cap=caps.per_night,
            dispatch_enabled=not (review or step.dry_run),
            review=review,
            history_warning=warning,
        )
        return Outcome(majors.tally(planned.upgrades, started=False) or "no majors", [planned])


def _briefs_of_the_night(
    tx: Tx, night: MaintenanceSummaryRequested
) -> list[tuple[str, UpdateBrief, bool]]:
    found = []
    for project, item_id in night.item_ids.items():
        ended = events.payloads_of(tx, ProjectMaintenanceCompleted, item_id)
        if classified := events.payloads_of(tx, DependencyUpdatesClassified, item_id):
            found.append((project, classified[-1].brief, any(it.success for it in ended)))
    return found


class DispatchMajorUpgrades(Mutator[MaintenanceSummaryWritten]):
    name = "Dispatch Major Upgrades"

    def accepts(self, payload: MaintenanceSummaryWritten) -> bool:
        return payload.majors_to_dispatch > 0

    async def run(self, payload: MaintenanceSummaryWritten, step: StepContext) -> Outcome:
        due = (await recall_cause(step, MajorUpgradesPlanned)).to_dispatch
        changes = [partial(_dispatch, step=step, upgrade=each) for each in due]
        return Outcome(f"queued {counted(len(due), 'upgrade')}", changes=changes)

    def simulate(self, payload: MaintenanceSummaryWritten, step: StepContext) -> Outcome:
        return Outcome(f"would dispatch {counted(payload.majors_to_dispatch, 'upgrade')}")


def _dispatch(tx: Tx, step: StepContext, upgrade: Upgrade) -> None:
    """The owner may have acted since it was planned, and then it is left to them."""
    tries = list(filter(upgrade.is_tried_by, upgrade_tasks(tx, upgrade.project)))
    parent = items.get(tx, upgrade.resumes) if upgrade.resumes else None
    if any(it.state.is_live for it in tries) or (parent and parent.state is not State.PRESERVED):
        return
    fresh = ExecutionRequested(prompt=upgrade.objective)
    request = continuation(tx, parent, "") if parent else fresh
    ticket = Ticket(
        Kind.MAJOR_UPGRADE,
        request.prompt,
        _ORIGIN,
        agent=request.first_agent,
        continues=tuple(it.id for it in tries if it.state is State.FAILED),
        resumes=upgrade.resumes,
        lane=Lane.MAINTENANCE,
    )
    envelope = root_envelope(upgrade.project, step.event.source).but(causation_id=step.event.id)
    item = admission.admit(tx, record(tx, request, envelope), ticket, Conditions.of(step.store))
    if parent:
        lifecycle.change(tx, parent.id, lambda it: it.but(followed_by=item.id))


MAJORS = Formation(blocks=[PlanMajorUpgrades(), DispatchMajorUpgrades()])
