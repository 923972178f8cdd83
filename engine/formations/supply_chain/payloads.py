from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal, Self

from engine.core.payloads import Gathered
from engine.formations.shared.payloads import RunRequested
from engine.gateways.scanners.finding import Finding
from stores.events import Payload
from stores.record import Omitted, Record
from stores.text import counted

AUTO_FIX = "auto_fix"


class Suppressed(Record):
    """An advisory that someone accepted. One that has `expired` is among the findings again."""

    cve: str
    reason: str
    status: Literal["allowlisted", "expired"]
    expires: str | None = None
    expired_on: str | None = None

    @property
    def lapsed(self) -> bool:
        return self.status == "expired"


class ProjectScan(Record):
    project: str
    stack: str = ""
    commit: str | None = None
    findings: tuple[Finding, ...] = ()
    """The live ones."""
    suppressed: tuple[Suppressed, ...] = ()
    scan_error: str | None = None
    """Some or all of it could not be audited, so there may be more than `findings`."""
    allowlist_warning: str | None = None
    no_manifests: Annotated[bool, Omitted] = False

    @property
    def summary(self) -> str:
        """It names what was accepted, so that nothing is suppressed in silence."""
        count = len({found.cve for found in self.findings})
        accepted = ", ".join(it.cve for it in self.suppressed if not it.lapsed)
        said = [
            "no dependency manifests" if self.no_manifests else "",
            f"{count} live {'advisory' if count == 1 else 'advisories'}" if count else "",
            f"not scanned: {self.scan_error}" if self.scan_error else "",
        ]
        notes = [f"accepted: {accepted} (allowlist)" if accepted else "", self.allowlist_warning]
        return "; ".join(filter(None, [*(said if any(said) else ["no live advisories"]), *notes]))


class FixStatus(StrEnum):
    APPLIED = "applied"
    ROLLED_BACK = "rolled_back"
    APPLY_FAILED = "apply_failed"
    NO_FIXER = "no_fixer"
    SKIPPED = "skipped"
    TASK_LANE = "task_lane"


class FixOutcome(Record):
    project: str
    cve: str
    package: str
    lockfile: str | None = None
    fix_version: str | None = None
    status: FixStatus
    detail: str = ""
    command: str | None = None
    """For a major upgrade, the `foundry task` command that would make it."""

    @classmethod
    def of(cls, project: str, found: Finding, status: FixStatus, detail: str) -> Self:
        return cls(
            project=project,
            cve=found.cve,
            package=found.package,
            lockfile=found.lockfile,
            fix_version=found.fix_version,
            status=status,
            detail=detail,
        )

    @property
    def identity(self) -> tuple[str | None, str, str]:
        """That of its finding."""
        return self.lockfile, self.package, self.cve


class SupplyChainScanStarted(Payload):
    EVENT = "supply_chain_scan_started"


class ProjectAuditRequested(RunRequested):
    EVENT = "project_audit_requested"

    workflow: str = "supply_chain"


class ProjectAudited(Payload):
    EVENT = "project_audited"

    scan: ProjectScan


class AuditsGathered(Gathered):
    EVENT = "project_audits_gathered"


class SupplyChainScanned(Payload):
    EVENT = "supply_chain_scanned"

    projects: tuple[ProjectScan, ...] = ()
    project_count: int = 0
    finding_count: int = 0
    affected_project_count: int = 0

    @property
    def caveat(self) -> str:
        unknown = sum(bool(each.scan_error) for each in self.projects)
        return f"{counted(unknown, 'project')} not scanned" if unknown else ""

    @property
    def summary(self) -> str:
        found = (
            f"{counted(self.finding_count, 'finding')} in {counted(self.project_count, 'project')}"
        )
        return "; ".join(filter(None, [found, self.caveat]))


class AutoFixRequested(RunRequested):
    EVENT = "auto_fix_requested"

    workflow: str = AUTO_FIX
    scan: ProjectScan


class AutoFixCompleted(Payload):
    EVENT = "auto_fix_completed"

    outcomes: tuple[FixOutcome, ...]


class AutoFixesGathered(Gathered):
    EVENT = "auto_fixes_gathered"


class SupplyChainRemediated(SupplyChainScanned):
    EVENT = "supply_chain_remediated"

    fixable_count: int = 0
    no_fix_count: int = 0
    remediated_count: int = 0
    outcomes: tuple[FixOutcome, ...] = ()

    @property
    def triage(self) -> str:
        if not self.finding_count:
            clean = "No live supply-chain advisories."
            return f"Nothing found, with {self.caveat}." if self.caveat else clean
        fixed = f"{self.remediated_count} auto-fixed" if self.outcomes else ""
        counts = [f"{self.fixable_count} auto-fixable", f"{self.no_fix_count} policy-call"]
        return " · ".join(filter(None, [*counts, fixed, self.caveat]))


class SupplyChainScanCompleted(Payload):
    EVENT = "supply_chain_scan_completed"

    success: bool
    skipped: bool
    digest_path: Path | None = None
    project_count: int
    finding_count: int
