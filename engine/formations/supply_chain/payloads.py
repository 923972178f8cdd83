from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

from engine.gateways.scanners.finding import Finding
from stores.events import Payload
from stores.record import Omitted, Record


class Suppressed(Record):
    """An advisory that someone accepted. One that has `expired` is among the findings again."""

    cve: str
    reason: str
    status: Literal["allowlisted", "expired"]
    expired_on: str | None = None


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


class SupplyChainScanStarted(Payload):
    EVENT = "supply_chain_scan_started"


class SupplyChainScanned(Payload):
    EVENT = "supply_chain_scanned"

    projects: tuple[ProjectScan, ...] = ()
    project_count: int = 0
    finding_count: int = 0
    affected_project_count: int = 0


class SupplyChainRemediated(SupplyChainScanned):
    EVENT = "supply_chain_remediated"

    fixable_count: int = 0
    no_fix_count: int = 0
    remediated_count: int = 0
    outcomes: tuple[FixOutcome, ...] = ()


class SupplyChainScanCompleted(Payload):
    EVENT = "supply_chain_scan_completed"

    success: bool
    skipped: bool
    digest_path: Path | None
    project_count: int
    finding_count: int
