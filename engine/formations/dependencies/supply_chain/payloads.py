from pathlib import Path

from engine.change.requests import RunRequested
from engine.core.payloads import Gathered
from engine.work.admission import Ticket
from stores.events import Payload
from stores.reports.advisories import FixOutcome, ProjectScan
from stores.work.change_policy import ChangePolicy, Stage
from stores.work.items import Kind

AUTO_FIX = ChangePolicy(workflow="auto_fix", after_red_gates=Stage.CHECK)


class SupplyChainScanStarted(Payload):
    EVENT = "supply_chain_scan_started"


class ProjectAuditRequested(RunRequested):
    EVENT = "project_audit_requested"
    TICKET = Ticket(Kind.WORKFLOW, "Audit the dependencies")

    workflow: str = "supply_chain"


class ProjectAudited(Payload):
    EVENT = "project_audited"

    scan: ProjectScan


class AuditsGathered(Gathered):
    EVENT = "project_audits_gathered"


class AutoFixRequested(RunRequested):
    EVENT = "auto_fix_requested"
    POLICY = AUTO_FIX
    TICKET = Ticket(Kind.REMEDIATION, "Auto-fix the advisories")

    workflow: str = AUTO_FIX.workflow
    scan: ProjectScan

    @property
    def repairs_allowed(self) -> int:
        """An auto-fix never pays for an agent."""
        return 0


class AutoFixCompleted(Payload):
    EVENT = "auto_fix_completed"

    outcomes: tuple[FixOutcome, ...]


class AutoFixesGathered(Gathered):
    EVENT = "auto_fixes_gathered"


class SupplyChainScanCompleted(Payload):
    EVENT = "supply_chain_scan_completed"

    success: bool
    skipped: bool
    digest_path: Path | None = None
    project_count: int
    finding_count: int
