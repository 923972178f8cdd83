"""Auditing every project, each in its repository's turn."""

from datetime import timedelta

from engine.core import Emit, Observer, Outcome, Scatter, StepContext
from engine.formations.supply_chain.auditing import audit_commit
from engine.formations.supply_chain.payloads import (
    AuditsGathered,
    ProjectAudited,
    ProjectAuditRequested,
    SupplyChainScanStarted,
)
from engine.landing.workspace import Workspace
from stores.advisories import ProjectScan, SupplyChainScanned
from stores.text import counted

PATIENCE = timedelta(hours=1)
"""A project that is held or paused must not keep the digest from the morning."""


class ScanSupplyChain(Observer[SupplyChainScanStarted]):
    """Not a work item: it would hold a slot that its own projects need."""

    name = "Scan Supply Chain"
    sinks_on = (SupplyChainScanStarted,)

    async def run(self, payload: SupplyChainScanStarted, step: StepContext) -> Outcome:
        names = sorted(it.name for it in step.store.registry.current().projects if not it.skip)
        children = [Emit(ProjectAuditRequested(), name) for name in names]
        scatter = Scatter(children, [ProjectAudited], AuditsGathered, patience=PATIENCE)
        return Outcome(f"{counted(len(names), 'project')} queued", scatter=scatter)


class AuditProject(Observer[ProjectAuditRequested]):
    """An advisory, or a scanner that will not run, is news for the digest and fails no item."""

    name = "Audit Project"
    sinks_on = (ProjectAuditRequested,)
    needs_item = True

    async def run(self, payload: ProjectAuditRequested, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        scan = await audit_commit(space, space.run.base, space.run.base)
        return Outcome(scan.summary, [ProjectAudited(scan=scan)])


class CollectAudits(Observer[AuditsGathered]):
    name = "Collect Audits"
    sinks_on = (AuditsGathered,)

    async def run(self, payload: AuditsGathered, step: StepContext) -> Outcome:
        stacks = {it.name: it.stack for it in step.store.registry.current().projects}
        scans = [ProjectAudited.model_validate(child.payload).scan for child in payload.children]
        scans += [
            ProjectScan(
                project=it.project,
                stack=stacks.get(it.project, ""),
                scan_error=it.summary or "it did not finish",
            )
            for it in payload.missing
        ]
        scanned = SupplyChainScanned(
            projects=tuple(sorted(scans, key=lambda scan: scan.project)),
            project_count=len(scans),
            finding_count=sum(len(scan.findings) for scan in scans),
            affected_project_count=sum(bool(scan.findings) for scan in scans),
        )
        return Outcome(scanned.summary, [scanned])
