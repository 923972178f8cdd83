import asyncio

from engine.change.stages.prepare import ChooseBase
from engine.core import Observer, Outcome, StepContext
from engine.formations.formation import Formation
from engine.formations.supply_chain.digest import render
from engine.formations.supply_chain.fixing import (
    ApplyAutoFix,
    PlanAutoFix,
    RecordAutoFix,
    RollBackAutoFix,
)
from engine.formations.supply_chain.payloads import (
    AutoFixRequested,
    ProjectAuditRequested,
    SupplyChainScanCompleted,
    SupplyChainScanStarted,
)
from engine.formations.supply_chain.remediating import CollectAutoFixes, RemediateSupplyChain
from engine.formations.supply_chain.scanning import AuditProject, CollectAudits, ScanSupplyChain
from engine.work.admission import Ticket, WorkRoot
from stores import times
from stores.advisories import SupplyChainRemediated
from stores.files import write_atomically
from stores.work_item import Kind


class WriteSupplyChainDigest(Observer[SupplyChainRemediated]):
    name = "Write Supply Chain Digest"
    sinks_on = (SupplyChainRemediated,)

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
        PlanAutoFix(),
        ApplyAutoFix(),
        RollBackAutoFix(),
        RecordAutoFix(),
        CollectAutoFixes(),
        WriteSupplyChainDigest(),
    ],
    span_openers=[SupplyChainScanStarted, ProjectAuditRequested, AutoFixRequested],
    work_roots={
        ProjectAuditRequested: WorkRoot(lambda _: Ticket(Kind.WORKFLOW, "Audit the dependencies")),
        AutoFixRequested: WorkRoot(lambda _: Ticket(Kind.REMEDIATION, "Auto-fix the advisories")),
    },
)
