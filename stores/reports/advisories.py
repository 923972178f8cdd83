"""Security advisories: what a scan found, what was done about it, and which are still live."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal, Self

from stores import events
from stores.database import Tx
from stores.events import Payload
from stores.record import Omitted, Record
from stores.text import counted


class Vulnerability(Record):
    """One advisory against one locked package."""

    cve: str
    """The scanner's own name for the advisory, which need not be a CVE."""
    package: str
    severity: str | None = None
    version: str | None = None
    fix_version: str | None = None
    """The release of `upgrade` that removes the advisory."""
    fix_package: str | None = None
    """The direct dependency to upgrade, where that is not the vulnerable package."""
    fix_package_version: str | None = None
    """As locked now."""
    fix_command: str | None = None
    """The scanner's own remedy. npm can offer one without naming a version."""
    vulnerable_range: str | None = None
    aliases: Annotated[tuple[str, ...], Omitted] = ()
    ecosystem: str | None = None
    lockfile: str | None = None
    """Its path in the repository."""

    @property
    def upgrade(self) -> str:
        return self.fix_package or self.package

    @property
    def upgrade_from(self) -> str | None:
        return self.fix_package_version if self.fix_package else self.version

    @property
    def identity(self) -> tuple[str | None, str, str]:
        """What stays the same while the package moves between affected versions."""
        return self.lockfile, self.package, self.cve

    @property
    def fixable(self) -> bool:
        return bool(self.fix_version or self.fix_command)

    def goes_by(self, names: Iterable[str]) -> bool:
        own = {name.casefold() for name in (self.cve, *self.aliases)}
        return any(name.strip().casefold() in own for name in names)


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


class SkippedManifest(Record):
    """A manifest, or a folder of them, that was not read because of where or what it is."""

    path: str
    reason: str


class ReportedOnly(Record):
    """What a scan covered beyond the manifests that its project lets Foundry act on."""

    lockfiles: tuple[str, ...] = ()
    scan_error: str | None = None
    """That of the rest, as is `no_manifests`."""
    no_manifests: bool = False


class ProjectScan(Record):
    project: str
    stack: str = ""
    commit: str | None = None
    findings: tuple[Vulnerability, ...] = ()
    """The live ones."""
    suppressed: tuple[Suppressed, ...] = ()
    scan_error: str | None = None
    """Some or all of it could not be audited, so there may be more than `findings`."""
    allowlist_warning: str | None = None
    no_manifests: Annotated[bool, Omitted] = False
    skipped: Annotated[tuple[SkippedManifest, ...], Omitted] = ()
    reported_only: ReportedOnly | None = None

    @property
    def actionable(self) -> Self:
        """The part that may start work, or hold up a release, with nobody asking."""
        if (beyond := self.reported_only) is None:
            return self
        return self.but(
            findings=tuple(it for it in self.findings if it.lockfile not in beyond.lockfiles),
            scan_error=beyond.scan_error,
            no_manifests=beyond.no_manifests,
            reported_only=None,
        )

    @property
    def unheeded(self) -> str | None:
        """What keeps it from being clean, although `actionable` may be."""
        part = self.actionable
        names = dict.fromkeys(it.cve for it in self.findings if it not in part.findings)
        said = [
            f"{', '.join(names)} left alone without all_manifests" if names else "",
            f"not scanned: {self.scan_error}" if self.scan_error and not part.scan_error else "",
        ]
        return "; ".join(filter(None, said)) or None

    @property
    def summary(self) -> str:
        """It names what was accepted, so that nothing is suppressed in silence."""
        count = len({found.cve for found in self.findings})
        accepted = ", ".join(it.cve for it in self.suppressed if not it.lapsed)
        nothing = "nothing scanned" if self.skipped else "no dependency manifests"
        said = [
            nothing if self.no_manifests else "",
            f"{count} live {'advisory' if count == 1 else 'advisories'}" if count else "",
            f"not scanned: {self.scan_error}" if self.scan_error else "",
        ]
        notes = [f"accepted: {accepted} (allowlist)" if accepted else "", self.allowlist_warning]
        paths = [it.path for it in self.skipped]
        named = ", ".join(paths) if len(paths) <= 4 else counted(len(paths), "place")
        notes.append(named and f"skipped: {named}")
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
    def of(cls, project: str, found: Vulnerability, status: FixStatus, detail: str) -> Self:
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


class SupplyChainScanned(Payload):
    EVENT = "supply_chain_scanned"

    projects: tuple[ProjectScan, ...] = ()
    project_count: int = 0
    finding_count: int = 0
    affected_project_count: int = 0

    @property
    def caveat(self) -> str:
        unknown = sum(
            bool(it.scan_error or (it.no_manifests and it.skipped)) for it in self.projects
        )
        return f"{counted(unknown, 'project')} not scanned" if unknown else ""

    @property
    def summary(self) -> str:
        found = (
            f"{counted(self.finding_count, 'finding')} in {counted(self.project_count, 'project')}"
        )
        return "; ".join(filter(None, [found, self.caveat]))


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


@dataclass(frozen=True)
class LatestScan:
    scanned_at: datetime
    projects: Mapping[str, ProjectScan]
    """By name, less the findings that an auto-fix has removed since."""

    def live_findings(self, project: str) -> tuple[Vulnerability, ...]:
        """Empty does not mean clean: the project may be absent, or have a `scan_error`."""
        return self.projects[project].findings if project in self.projects else ()


def latest_scan(tx: Tx) -> LatestScan | None:
    scanned = events.last_real(tx, SupplyChainScanned.EVENT)
    if scanned is None:
        return None
    scan = SupplyChainScanned.model_validate(scanned.payload)
    sequel = events.last_real(tx, SupplyChainRemediated.EVENT)
    if sequel and sequel.trace_id == scanned.trace_id:
        scan = less_what_was_fixed(SupplyChainRemediated.model_validate(sequel.payload))
    return LatestScan(scanned.occurred_at, {each.project: each for each in scan.projects})


def less_what_was_fixed(scan: SupplyChainRemediated) -> SupplyChainRemediated:
    applied = (it for it in scan.outcomes if it.status is FixStatus.APPLIED)
    fixed = {(it.project, it.identity) for it in applied}

    def still_live(each: ProjectScan) -> tuple[Vulnerability, ...]:
        return tuple(it for it in each.findings if (each.project, it.identity) not in fixed)

    return scan.but(projects=tuple(each.but(findings=still_live(each)) for each in scan.projects))
