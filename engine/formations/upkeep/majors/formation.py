"""Planning the night's major upgrades, and queueing them once its summary is written."""

from contextlib import suppress
from functools import partial
from typing import TypeAlias

from engine.change.worktree.replay import find_preserved
from engine.core import Mutator, Observer, Outcome, StepContext
from engine.core.recording import record, root_envelope
from engine.formations.dependencies.updates import majors
from engine.formations.dependencies.updates.brief import UpdateBrief
from engine.formations.dependencies.updates.majors import MajorCaps, ProjectMajors, Upgrade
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
from engine.gateways.environment import Variable, number_from_environment
from engine.gateways.git import Repository
from engine.work import admission, lifecycle
from engine.work.admission import Ticket
from engine.work.conditions import Conditions
from engine.work.recall import recall_cause
from stores import events
from stores.database import Tx
from stores.errors import FoundryError, InvalidInput
from stores.store import Store
from stores.text import counted
from stores.work import items
from stores.work.items import ItemFilter, Kind, Lane, Section, State, WorkItem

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


def caps_in_force() -> tuple[MajorCaps, str | None]:
    """A cap that cannot be read allows nothing, and does not cost the night its summary."""
    try:
        per_project = number_from_environment(
            Variable.MAJOR_TASKS_PER_PROJECT, MajorCaps.per_project
        )
        per_night = number_from_environment(Variable.MAJOR_TASKS_PER_NIGHT, MajorCaps.per_night)
    except InvalidInput as error:
        return MajorCaps(0, 0), str(error)
    return MajorCaps(int(per_project), int(per_night)), None


async def majors_of(
    store: Store, name: str, brief: UpdateBrief, maintained: bool = True
) -> ProjectMajors:
    history = await store.db.read(partial(upgrade_tasks, project=name)) if brief.majors else []

    def reverted(tx: Tx) -> set[str]:
        sequels = (items.find(tx, item.followed_by) for item in history if item.followed_by)
        return {it.reverts for it in sequels if it and it.reverts and it.state is State.LANDED}

    with_branch = await _with_branch(store, name, history)
    return ProjectMajors(
        name, brief, maintained, history, with_branch, await store.db.read(reverted)
    )


def upgrade_tasks(tx: Tx, project: str) -> list[WorkItem]:
    """Oldest first."""
    only = ItemFilter(project=project, text="upgrade from to")
    found = (item for section in Section for item in items.in_section(tx, section, only))
    return sorted(found, key=lambda item: item.submitted_at)


async def _with_branch(store: Store, name: str, history: list[WorkItem]) -> set[str]:
    unlanded = (it for it in history if it.state is not State.LANDED)
    refs = {it.id: ref for it in unlanded if (ref := it.outcome.preservation_ref)}
    if refs:
        with suppress(FoundryError):  # Its own run has reported a repository that cannot be read.
            path = store.registry.current().get(name).path
            repository = await Repository.open(store.home, path)
            return {
                id_
                for id_, ref in refs.items()
                if await find_preserved(repository, ref, fetch=False)
            }
    return set()


MAJORS = Formation(blocks=[PlanMajorUpgrades(), DispatchMajorUpgrades()])
