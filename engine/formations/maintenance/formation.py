from engine.change.payloads import ChangeConcluded
from engine.change.routing import ask
from engine.change.stages.gates import ResolveGates
from engine.change.stages.prepare import ChooseBase
from engine.core import Observer, Outcome, StepContext
from engine.formations.dependencies.payloads import DependencyUpdatesClassified
from engine.formations.formation import Formation
from engine.formations.maintenance.payloads import (
    MAINTAIN,
    ProjectMaintenanceCompleted,
    ProjectMaintenanceRequested,
)
from engine.formations.maintenance.plan import plan_for
from engine.work.admission import Ticket, WorkRoot
from stores.events import Event
from stores.text import counted
from stores.work_item import Kind


class PlanMaintenance(Observer[DependencyUpdatesClassified]):
    name = "Plan Maintenance"
    sinks_on = (DependencyUpdatesClassified,)
    needs_item = True

    def accepts(self, payload: DependencyUpdatesClassified) -> bool:
        return payload.phase == "before"

    async def run(self, payload: DependencyUpdatesClassified, step: StepContext) -> Outcome:
        plan = ask(MAINTAIN, plan_for(payload.brief), "Update dependencies", needed=False)
        updates = counted(len(payload.brief.apply), "update")
        return Outcome(f"{updates} under the {payload.brief.policy} policy", [plan])


class CompleteMaintenance(Observer[ChangeConcluded]):
    name = "Complete Maintenance"
    sinks_on = (ChangeConcluded,)
    needs_item = True

    def accepts(self, payload: ChangeConcluded) -> bool:
        return payload.workflow == MAINTAIN.workflow

    async def run(self, payload: ChangeConcluded, step: StepContext) -> Outcome:
        return Outcome(payload.summary, [ProjectMaintenanceCompleted.of(payload)], payload.success)


def _ticket(root: Event) -> Ticket:
    asked = ProjectMaintenanceRequested.model_validate(root.payload)
    return Ticket(Kind.MAINTENANCE, "Update dependencies", agent=asked.first_agent)


MAINTENANCE = Formation(
    blocks=[
        ChooseBase.on(ProjectMaintenanceRequested),
        ResolveGates.on(ProjectMaintenanceRequested),
        PlanMaintenance(),
        CompleteMaintenance(),
    ],
    span_openers=[ProjectMaintenanceRequested],
    work_roots={ProjectMaintenanceRequested: WorkRoot(_ticket)},
)
