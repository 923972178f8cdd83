"""What the most recent supply-chain scan found, for everything else that needs to know."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from engine.formations.supply_chain.payloads import (
    FixStatus,
    ProjectScan,
    SupplyChainRemediated,
    SupplyChainScanned,
)
from engine.gateways.scanners.finding import Finding
from stores import events
from stores.database import Tx


@dataclass(frozen=True)
class LatestScan:
    scanned_at: datetime
    projects: Mapping[str, ProjectScan]
    """By name, less the findings that an auto-fix has removed since."""

    def live_findings(self, project: str) -> tuple[Finding, ...]:
        """Empty does not mean clean: the project may be absent, or have a `scan_error`."""
        return self.projects[project].findings if project in self.projects else ()


def latest_scan(tx: Tx) -> LatestScan | None:
    scanned = events.last_in_earnest(tx, SupplyChainScanned.EVENT)
    if scanned is None:
        return None
    scan = SupplyChainScanned.model_validate(scanned.payload)
    sequel = events.last_in_earnest(tx, SupplyChainRemediated.EVENT)
    if sequel and sequel.trace_id == scanned.trace_id:
        scan = less_what_was_fixed(SupplyChainRemediated.model_validate(sequel.payload))
    return LatestScan(scanned.occurred_at, {each.project: each for each in scan.projects})


def less_what_was_fixed(scan: SupplyChainRemediated) -> SupplyChainRemediated:
    applied = (it for it in scan.outcomes if it.status is FixStatus.APPLIED)
    fixed = {(it.project, it.identity) for it in applied}

    def still_live(each: ProjectScan) -> tuple[Finding, ...]:
        return tuple(it for it in each.findings if (each.project, it.identity) not in fixed)

    return scan.but(projects=tuple(each.but(findings=still_live(each)) for each in scan.projects))
