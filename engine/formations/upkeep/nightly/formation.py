"""Fanning out to the projects, each one's part of the night, and gathering a summary."""

import asyncio
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from engine.change.gate_file import trunk_gates
from engine.change.housekeeping import CleanupBranches
from engine.change.landing.trunk import Trunk
from engine.change.stages.prepare import choose_base
from engine.change.stages.pull_request import awaiting_merge, awaits_merge
from engine.core import Emit, Observer, Outcome, Scatter, StepContext
from engine.formations.dependencies.updates.payloads import (
    MAINTAIN,
    MajorUpgradesPlanned,
    ProjectMaintenanceRequested,
)
from engine.formations.formation import Formation
from engine.formations.upkeep.iteration.payloads import ITERATE, Chaining, ProjectIterationRequested
from engine.formations.upkeep.nightly import report
from engine.formations.upkeep.nightly.payloads import (
    MaintenanceCycleCompleted,
    MaintenanceCycleStarted,
    MaintenanceSummaryRequested,
    MaintenanceSummaryWritten,
    ProjectRunCompleted,
    ProjectRunStarted,
    ProjectValidationCompleted,
    Skips,
)
from engine.formations.upkeep.nightly.report import Night, ProjectRun
from engine.gateways import disk
from engine.gateways.git import Repository
from engine.work import lifecycle, transitions
from engine.work.lifecycle import will_settle
from engine.work.recall import recall_cause
from stores import events, times
from stores.database import Tx
from stores.disk.files import write_atomically
from stores.errors import FoundryError
from stores.settings.registry import Project
from stores.text import counted
from stores.work import items, sessions
from stores.work.items import ItemFilter, Kind, Section, State, WorkItem

LONGEST_WAIT = timedelta(hours=4)
"""A project that is capped, held or paused must not keep the summary from the morning."""


class FanOutMaintenance(Observer[MaintenanceCycleStarted]):
    """Not a work item: it would hold a slot that its own projects need."""

    name = "Fan Out Maintenance"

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
            patience=LONGEST_WAIT,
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


class ValidateProject(Observer[ProjectRunStarted]):
    name = "Validate Project"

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


class GenerateSummary(Observer[MajorUpgradesPlanned]):
    name = "Generate Summary"

    def accepts(self, payload: MajorUpgradesPlanned) -> bool:
        return not payload.review

    async def run(self, payload: MajorUpgradesPlanned, step: StepContext) -> Outcome:
        request = await recall_cause(step, MaintenanceSummaryRequested)
        night = await _read_night(step, request, payload)
        done = MaintenanceSummaryWritten(
            headline=report.headline(night),
            success=all(run.item.state is State.LANDED or run.awaits_merge for run in night.runs),
            markdown=report.render(night),
            majors_to_dispatch=len(payload.to_dispatch),
        )
        warnings = report.warnings(night)
        path = step.home.audits / "runs" / f"{night.began:%Y-%m-%d}" / "summary.md"
        if not step.dry_run:
            try:
                await step.journal.once("make-way", bool, partial(_keep_earlier, path))
                await asyncio.to_thread(write_atomically, path, done.markdown.encode())
                done = done.but(summary_path=path)
            except OSError as error:  # The alert still carries it.
                warnings.append(f"cannot write {path}: {error.strerror}")
        summary = done.headline + (f". WARNING: {', '.join(warnings)}" if warnings else "")
        return Outcome(summary, [done], done.success, output=done.markdown)


async def _read_night(
    step: StepContext, request: MaintenanceSummaryRequested, majors: MajorUpgradesPlanned
) -> Night:
    missing = {child.project: child for child in request.missing}

    def read(tx: Tx) -> list[ProjectRun]:
        return [
            ProjectRun(
                items.get(tx, id_),
                [logged.event for logged in events.of_item(tx, id_)],
                sessions.of_item(tx, id_),
                missing.get(project),
            )
            for project, id_ in sorted(request.item_ids.items())
        ]

    root = await step.read(lambda tx: events.get(tx, request.root_event_id))
    active = [each for each in step.store.registry.current().projects if not each.skip]
    unpushed = {each.name: await _unpushed(step, each) for each in active if each.actions.push}
    places = [step.home.root, step.home.worktrees, *(each.path for each in active)]
    return Night(
        began=root.occurred_at.astimezone(),
        dry_run=step.dry_run,
        runs=await step.read(read),
        skipped=request.skip_reasons,
        unpushed={name: found for name, found in unpushed.items() if found},
        low_disk=await asyncio.to_thread(disk.shortages, places),
        majors=majors,
    )


async def _unpushed(step: StepContext, project: Project) -> str | None:
    with suppress(FoundryError):  # Its own run has reported a repository that cannot be read.
        repository = await Repository.of(step.home, project)
        trunk = await Trunk.look(repository, project.branch, fetch=False)
        if ahead := await trunk.unpushed():
            return f"{ahead} commit(s) ahead of {trunk.remote_branch}"
    return None


async def _keep_earlier(path: Path) -> bool:
    """A second cycle on one day must not erase the account of the first."""
    if existed := path.exists():
        written = datetime.fromtimestamp(path.stat().st_mtime).astimezone()
        path.rename(path.with_name(f"summary-{written:%H%M%S}.md"))
    return existed


NIGHTLY = Formation(
    blocks=[
        FanOutMaintenance(),
        ValidateProject(),
        CleanupBranches.on(ProjectValidationCompleted),
        RouteProjectWorkflow(),
        CompleteProjectRun(),
        RequestSummary(),
        GenerateSummary(),
    ],
    span_openers=[MaintenanceCycleStarted, MaintenanceSummaryRequested],
    requests=[ProjectRunStarted],
)
