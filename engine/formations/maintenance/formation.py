from engine.core import Observer, Outcome, StepContext
from engine.formations.changes.payloads import ChangeConcluded
from engine.formations.formation import Formation
from engine.formations.maintenance.payloads import (
    ProjectMaintenanceCompleted,
    ProjectMaintenanceRequested,
)
from engine.formations.prompt import load_prompt
from engine.formations.shared.base import ChooseBase
from engine.formations.shared.gates import ResolveGates
from engine.formations.shared.payloads import MAINTAIN, PlanCompleted, PreflightCompleted
from engine.landing.workspace import Workspace
from engine.work.admission import Ticket, WorkRoot
from stores.events import Event
from stores.settings.registry import UpdatePolicy
from stores.work_item import Kind

_PLAN = load_prompt(__file__, "plan.md")


class PlanMaintenance(Observer[PreflightCompleted]):
    name = "Plan Maintenance"
    sinks_on = (PreflightCompleted,)
    needs_item = True

    def accepts(self, payload: PreflightCompleted) -> bool:
        return payload.workflow == MAINTAIN

    async def run(self, payload: PreflightCompleted, step: StepContext) -> Outcome:
        policy = (await Workspace.of(step)).project.update_policy or UpdatePolicy.MINOR
        plan = PlanCompleted(
            workflow=MAINTAIN,
            title="Update dependencies",
            plan=_PLAN.render(policy=policy),
            correction_needed=False,
        )
        return Outcome(f"under the {policy} policy", [plan])


class CompleteMaintenance(Observer[ChangeConcluded]):
    name = "Complete Maintenance"
    sinks_on = (ChangeConcluded,)
    needs_item = True

    def accepts(self, payload: ChangeConcluded) -> bool:
        return payload.workflow == MAINTAIN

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
