"""Auditing each project in its turn, then the auto-fixes if they are on, and a digest."""

import asyncio
import os
from collections.abc import Iterable, Iterator
from datetime import timedelta
from functools import partial

from engine.change.stages.prepare import ChooseBase
from engine.change.workspace import Workspace
from engine.core import Emit, Observer, Outcome, Scatter, StepContext
from engine.formations.dependencies.supply_chain import fixing
from engine.formations.dependencies.supply_chain.auditing import audit_commit
from engine.formations.dependencies.supply_chain.digest import render
from engine.formations.dependencies.supply_chain.payloads import (
    AuditsGathered,
    AutoFixCompleted,
    AutoFixesGathered,
    AutoFixRequested,
    ProjectAudited,
    ProjectAuditRequested,
    SupplyChainScanCompleted,
    SupplyChainScanStarted,
)
from engine.formations.formation import Formation
from engine.gateways.environment import Variable
from stores import events, times
from stores.database import Tx
from stores.disk.files import write_atomically
from stores.reports.advisories import (
    FixOutcome,
    FixStatus,
    ProjectScan,
    SupplyChainRemediated,
    SupplyChainScanned,
)
from stores.text import counted
from stores.work import items
from stores.work.items import ItemFilter, State

LONGEST_WAIT = timedelta(hours=1)
"""A project that is held or paused must not keep the digest from the morning."""
_UNLANDED = (State.QUEUED, State.HELD, State.RUNNING, State.PRESERVED)


class ScanSupplyChain(Observer[SupplyChainScanStarted]):
    """Not a work item: it would hold a slot that its own projects need."""

    name = "Scan Supply Chain"

    async def run(self, payload: SupplyChainScanStarted, step: StepContext) -> Outcome:
        names = sorted(it.name for it in step.store.registry.current().projects if not it.skip)
        children = [Emit(ProjectAuditRequested(), name) for name in names]
        scatter = Scatter(children, [ProjectAudited], AuditsGathered, patience=LONGEST_WAIT)
        return Outcome(f"{counted(len(names), 'project')} queued", scatter=scatter)


class AuditProject(Observer[ProjectAuditRequested]):
    """An advisory, or a scanner that will not run, is news for the digest and fails no item."""

    name = "Audit Project"

    async def run(self, payload: ProjectAuditRequested, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        scan = await audit_commit(space, space.run.base, space.run.base)
        return Outcome(scan.summary, [ProjectAudited(scan=scan)])


class CollectAudits(Observer[AuditsGathered]):
    name = "Collect Audits"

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


def auto_fix_is_on() -> bool:
    switch = os.environ.get(Variable.SUPPLY_CHAIN_REMEDIATE, "")
    return switch.strip().lower() in ("1", "true", "yes", "on")


class RemediateSupplyChain(Observer[SupplyChainScanned]):
    name = "Remediate Supply Chain"

    async def run(self, payload: SupplyChainScanned, step: StepContext) -> Outcome:
        fixable = [it for it in payload.projects if any(found.fixable for found in it.findings)]
        if step.dry_run or not auto_fix_is_on() or not fixable:
            done = _triaged(payload)
            return Outcome(done.triage, [done])
        earlier = await step.read(partial(_earlier_fixes, projects=[it.project for it in fixable]))
        due = [it for it in fixable if it.project not in earlier]
        scatter = Scatter(
            children=[Emit(AutoFixRequested(scan=it), it.project) for it in due],
            completed_by=[AutoFixCompleted],
            reduce=AutoFixesGathered,
            context=_triaged(payload, _skipped(payload, earlier)).to_json(),
            patience=LONGEST_WAIT,
        )
        return Outcome(f"auto-fixing {counted(len(due), 'project')}", scatter=scatter)


class CollectAutoFixes(Observer[AutoFixesGathered]):
    name = "Collect Auto-Fixes"

    async def run(self, payload: AutoFixesGathered, step: StepContext) -> Outcome:
        before = SupplyChainRemediated.model_validate(payload.context)
        done = (AutoFixCompleted.model_validate(child.payload) for child in payload.children)
        unfinished = {
            it.project: f"the auto-fix did not finish: {it.summary}" for it in payload.missing
        }
        outcomes = [*before.outcomes, *(one for each in done for one in each.outcomes)]
        after = _triaged(before, [*outcomes, *_skipped(before, unfinished)])
        return Outcome(after.triage, [after])


def _earlier_fixes(tx: Tx, projects: Iterable[str]) -> dict[str, str]:
    """Making the same fix again would only give the owner a second copy to land."""
    found = (
        item
        for name in projects
        for state in _UNLANDED
        for item in items.in_section(tx, state.section, ItemFilter(name, (state,)))
    )
    return {
        item.project: f"an earlier auto-fix, {item.id}, is {item.state}"
        for item in found
        if events.get(tx, item.root_event_id).event_type == AutoFixRequested.EVENT
    }


def _skipped(scan: SupplyChainScanned, reasons: dict[str, str]) -> Iterator[FixOutcome]:
    for each in (it for it in scan.projects if it.project in reasons):
        for found in (it for it in each.findings if it.fixable):
            yield FixOutcome.of(each.project, found, FixStatus.SKIPPED, reasons[each.project])


def _triaged(
    scan: SupplyChainScanned, outcomes: Iterable[FixOutcome] = ()
) -> SupplyChainRemediated:
    findings, decided = [found for it in scan.projects for found in it.findings], tuple(outcomes)
    return SupplyChainRemediated(
        **{name: getattr(scan, name) for name in SupplyChainScanned.model_fields},
        fixable_count=sum(found.fixable for found in findings),
        no_fix_count=sum(not found.fixable for found in findings),
        remediated_count=sum(outcome.status is FixStatus.APPLIED for outcome in decided),
        outcomes=decided,
    )


class WriteSupplyChainDigest(Observer[SupplyChainRemediated]):
    name = "Write Supply Chain Digest"

    async def run(self, payload: SupplyChainRemediated, step: StepContext) -> Outcome:
        today = times.today()
        markdown, path = render(today, payload), step.home.supply_chain / f"{today}.md"
        done = SupplyChainScanCompleted(
            success=True,
            skipped=step.dry_run,
            digest_path=None,
            project_count=payload.project_count,
            finding_count=payload.finding_count,
        )
        if step.dry_run:
            return Outcome(f"would write {path}", [done], output=markdown)
        try:
            await asyncio.to_thread(write_atomically, path, markdown.encode())
        except OSError as error:
            fault = f"cannot write {path}: {error.strerror}"
            return Outcome(fault, [done.but(success=False)], success=False, output=markdown)
        return Outcome(str(path), [done.but(digest_path=path)], output=markdown)


SUPPLY_CHAIN = Formation(
    blocks=[
        ScanSupplyChain(),
        ChooseBase.on(ProjectAuditRequested, AutoFixRequested),
        AuditProject(),
        CollectAudits(),
        RemediateSupplyChain(),
        fixing.PlanAutoFix(),
        fixing.ApplyAutoFix(),
        fixing.RollBackAutoFix(),
        fixing.RecordAutoFix(),
        CollectAutoFixes(),
        WriteSupplyChainDigest(),
    ],
    span_openers=[SupplyChainScanStarted],
    requests=[ProjectAuditRequested, AutoFixRequested],
)
