"""One project's part of the night."""

from functools import partial

from engine.change.stages.prepare import choose_base
from engine.change.stages.pull_request import awaiting_merge
from engine.core import Observer, Outcome, StepContext
from engine.formations.iteration.payloads import ITERATE, Chaining, ProjectIterationRequested
from engine.formations.maintenance.payloads import MAINTAIN, ProjectMaintenanceRequested
from engine.formations.nightly.cycle import why_idle
from engine.formations.nightly.payloads import (
    ProjectRunCompleted,
    ProjectRunStarted,
    ProjectValidationCompleted,
)
from engine.landing.gate_files import trunk_gates
from engine.work import lifecycle, transitions
from engine.work.settlement import will_settle
from stores import events, items, times
from stores.database import Tx
from stores.errors import FoundryError
from stores.items import ItemFilter
from stores.work_item import Kind, Section, State, WorkItem


class ValidateProject(Observer[ProjectRunStarted]):
    name = "Validate Project"
    sinks_on = (ProjectRunStarted,)
    needs_item = True

    async def run(self, payload: ProjectRunStarted, step: StepContext) -> Outcome:
        found = partial(ProjectValidationCompleted, dry_run=step.dry_run)
        try:
            if idle := why_idle(step.store.registry.current().get(step.event.project)):
                skipped = will_settle(step, State.LANDED, f"skipped: {idle}")
                return Outcome(idle, [found(status="skipped", reason=idle)], changes=[skipped])
            space = await choose_base(step, payload)
            gates = await trunk_gates(space.repository, space.run.base)
        except FoundryError as error:
            failed = found(status="error", reason=str(error), sync_failure=error.code)
            return Outcome(
                str(error), [failed], False, [will_settle(step, State.FAILED, str(error))]
            )
        run = space.run
        done = found(status="ok", has_gates=bool(gates), actions=run.project.actions)
        if not run.base_is_fresh:
            reason = f"{run.project.remote_name} could not be reached"
            done = done.but(reason=reason, sync_failure="remote_unavailable")
        summary = done.reason or f"{run.project.branch} at {run.base[:12]}"
        return Outcome(summary, [done], changes=[space.saved])


class RouteProjectWorkflow(Observer[ProjectValidationCompleted]):
    name = "Route Project Workflow"
    sinks_on = (ProjectValidationCompleted,)

    def accepts(self, payload: ProjectValidationCompleted) -> bool:
        return payload.found_in_order and (payload.actions.iterate or payload.actions.maintain)

    async def run(self, payload: ProjectValidationCompleted, step: StepContext) -> Outcome:
        # Until it merges, trunk is as it was, and the same change would be made again.
        others = partial(awaiting_merge, besides=step.item) if step.has_item else None
        proposed = await step.read(others) if others else {}
        maintain = payload.actions.maintain and MAINTAIN.workflow not in proposed
        if payload.actions.iterate and ITERATE.workflow not in proposed:
            request = ProjectIterationRequested(actions=Chaining(maintain=maintain))
            return Outcome("iterate, then maintain" if maintain else "iterate", [request])
        if maintain:
            return Outcome("maintain", [ProjectMaintenanceRequested()])
        why = f"still awaiting merge: {', '.join(it.url for it in proposed.values())}"
        return Outcome(why, changes=[will_settle(step, State.LANDED, why)])


class CompleteProjectRun(Observer[ProjectRunStarted]):
    """Steps run depth-first, so everything else has ended by the time this one runs."""

    name = "Complete Project Run"
    sinks_on = (ProjectRunStarted,)
    needs_item = True

    async def run(self, payload: ProjectRunStarted, step: StepContext) -> Outcome:
        settlement = step.item.settles_as
        assert settlement is not None, "every way through a project's run says how it ended"
        done = ProjectRunCompleted(success=settlement.state is State.LANDED)
        changes = [] if step.dry_run else [partial(_close_stale_failures, newer=step.item)]
        return Outcome(settlement.reason, [done], done.success, changes)


def _close_stale_failures(tx: Tx, newer: WorkItem) -> None:
    """A fault that lasts a fortnight should need the owner once, not fourteen times."""
    failed = ItemFilter(project=newer.project, states=(State.FAILED,))
    for item in items.in_section(tx, Section.OPEN, failed):
        if item.kind is not Kind.MAINTENANCE or item.outcome.preservation_ref:
            continue
        if events.get(tx, item.root_event_id).event_type == ProjectRunStarted.EVENT:
            reason = f"overtaken by {newer.id}; it had failed: {item.reason}"
            lifecycle.change(
                tx, item.id, partial(transitions.withdraw, reason=reason, now=times.now())
            )
