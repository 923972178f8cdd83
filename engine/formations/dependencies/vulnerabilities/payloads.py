from typing import Annotated, Self

from engine.change.payloads import UNKNOWN, ChangeConcluded
from engine.change.pipeline import Ending
from engine.change.requests import AgentRunRequested, RunRequested
from engine.work.admission import Ticket
from stores.events import Payload
from stores.record import Omitted
from stores.reports.advisories import Vulnerability
from stores.settings.document import NonBlank
from stores.work.change_policy import ChangePolicy, Stage
from stores.work.items import Kind

REMEDIATE = ChangePolicy(workflow="remediate", after_green_gates=Stage.CHECK)


class ScanRequested(RunRequested):
    EVENT = "scan_requested"
    TICKET = Ticket(Kind.WORKFLOW, "Scan for vulnerabilities")

    workflow: str = "scan"


class VulnerabilityDetected(AgentRunRequested):
    EVENT = "vulnerability_detected"
    POLICY = REMEDIATE

    workflow: str = REMEDIATE.workflow
    cve: NonBlank
    vulnerable: bool = True
    dirty: bool | None = None
    package: str | None = None
    severity: str | None = None
    related: Annotated[tuple[str, ...], Omitted] = ()
    """Other advisories that the same upgrade removes. They are followed along with this one."""
    handled_by: str | None = None
    """The advisory or work item that takes care of this one, so that it sets off nothing."""

    def ticket(self) -> Ticket:
        where = f" in {self.package}" if self.package else ""
        objective = f"Fix {', '.join([self.cve, *self.related])}{where}"
        return Ticket(Kind.REMEDIATION, objective, agent=self.first_agent)


class ReleaseTagAudited(Payload):
    EVENT = "release_tag_audited"

    cve: str
    tag: str | None = None
    vulnerable: bool
    dirty: bool | None = None
    scan_error: str | None = None
    """The tag could not be audited, so `vulnerable` is only what was reported."""
    unheeded: str | None = None
    """What was found, or not audited, in manifests that the project does not have acted on."""
    related: Annotated[tuple[str, ...], Omitted] = ()
    after_push: Annotated[bool, Omitted] = False


class MainBranchAudited(Payload):
    EVENT = "main_branch_audited"

    cve: str
    vulnerable: bool = True
    """The last release has the advisory."""
    dirty: bool
    """Trunk has it."""
    scan_error: str | None = None
    """Trunk could not be audited, so `dirty` is only what was reported."""
    findings: Annotated[tuple[Vulnerability, ...], Omitted] = ()
    """What makes trunk dirty, if a scanner saw it."""
    nearby: Annotated[tuple[Vulnerability, ...], Omitted] = ()
    """Other advisories that an upgrade of the same packages could remove."""
    after_push: Annotated[bool, Omitted] = False

    @property
    def calls_for_release(self) -> bool:
        return self.vulnerable and not self.dirty


class RemediationStarted(Payload):
    EVENT = "remediation_started"

    cve: str = UNKNOWN


class RemediationCompleted(Payload):
    EVENT = "remediation_completed"

    cve: str = UNKNOWN
    success: bool
    summary: str
    needs_review: str | None = None
    dry_run: Annotated[bool, Omitted] = False

    @classmethod
    def of(cls, change: ChangeConcluded) -> Self:
        concern = change.summary if change.ending is Ending.NEEDS_REVIEW else None
        return cls(success=change.success, summary=change.summary, needs_review=concern)
