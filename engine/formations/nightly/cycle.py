"""Fanning out to the projects, and gathering them in."""

from datetime import timedelta

from engine.change.stages.pull_request import awaits_merge
from engine.core import Emit, Observer, Outcome, Scatter, StepContext
from engine.formations.nightly.payloads import (
    MaintenanceCycleCompleted,
    MaintenanceCycleStarted,
    MaintenanceSummaryRequested,
    ProjectRunCompleted,
    ProjectRunStarted,
    Skips,
)
from stores import events, items, times
from stores.database import Tx
from stores.settings.registry import Project
from stores.text import counted
from stores.work_item import Kind, Section, WorkItem

PATIENCE = timedelta(hours=4)
"""A project that is capped, held or paused must not keep the summary from the morning."""


class FanOutMaintenance(Observer[MaintenanceCycleStarted]):
    """Not a work item: it would hold a slot that its own projects need."""

    name = "Fan Out Maintenance"
    sinks_on = (MaintenanceCycleStarted,)

    async def run(self, payload: MaintenanceCycleStarted, step: StepContext) -> Outcome:
        projects = sorted(step.store.registry.current().projects, key=lambda each: each.name)
        unfinished = await step.read(_unfinished_runs)
        reasons = {each.name: _why_skip(each, unfinished.get(each.name)) for each in projects}
        skipped = {name: reason for name, reason in reasons.items() if reason}
        scatter = Scatter(
            children=[Emit(ProjectRunStarted(), name) for name in reasons if name not in skipped],
            completed_by=[ProjectRunCompleted],
            reduce=MaintenanceCycleCompleted,
            context=Skips(root_event_id=step.event.id, skipped=skipped).to_json(),
            patience=PATIENCE,
        )
        queued = counted(len(scatter.children), "project")
        return Outcome(f"{queued} queued, {len(skipped)} skipped", scatter=scatter)


def _unfinished_runs(tx: Tx) -> dict[str, WorkItem]:
    """A pull request can stay open for weeks, and must not cost the project its other upkeep."""
    live = (*items.in_section(tx, Section.QUEUED), *items.in_section(tx, Section.RUNNING))
    return {it.project: it for it in live if it.kind is Kind.MAINTENANCE and not awaits_merge(it)}


def why_idle(project: Project) -> str | None:
    has_work = project.actions.iterate or project.actions.maintain
    return project.skip or (None if has_work else "neither iterate nor maintain is on")


def _why_skip(project: Project, earlier: WorkItem | None) -> str | None:
    if earlier is None:
        return why_idle(project)
    return why_idle(project) or f"its last run, {earlier.id}, has not finished ({earlier.reason})"


class RequestSummary(Observer[MaintenanceCycleCompleted]):
    name = "Request Summary"
    sinks_on = (MaintenanceCycleCompleted,)

    async def run(self, payload: MaintenanceCycleCompleted, step: StepContext) -> Outcome:
        skips = Skips.model_validate(payload.context)

        def request(tx: Tx) -> MaintenanceSummaryRequested:
            root = events.get(tx, skips.root_event_id)
            children = (it.event for it in events.in_chain(tx, root.id, [ProjectRunStarted.EVENT]))
            ours = [item for child in children if (item := items.with_root(tx, child.id))]
            return MaintenanceSummaryRequested(
                project_trace_ids={item.project: str(item.trace_id) for item in ours},
                item_ids={item.project: item.id for item in ours},
                skipped_projects=tuple(skips.skipped),
                skip_reasons=skips.skipped,
                missing=payload.missing,
                total_duration_ms=round((times.now() - root.occurred_at).total_seconds() * 1000),
                root_event_id=root.id,
            )

        summary = f"{payload.arrived} of {counted(payload.expected, 'project')} finished"
        return Outcome(summary, [await step.read(request)])
