from typing import Annotated

from engine.formations.shared.payloads import RunRequested
from stores.events import Payload
from stores.record import Omitted

REMEDIATE = "remediate"
UNKNOWN = "unknown"


class ScanRequested(RunRequested):
    EVENT = "scan_requested"

    workflow: str = "scan"


class VulnerabilityDetected(RunRequested):
    EVENT = "vulnerability_detected"

    workflow: str = REMEDIATE
    cve: str
    vulnerable: bool = True
    dirty: bool | None = None
    package: str | None = None
    severity: str | None = None


class ReleaseTagAudited(Payload):
    EVENT = "release_tag_audited"

    cve: str
    tag: str | None = None
    vulnerable: bool
    dirty: bool | None = None
    scan_error: str | None = None
    """The tag could not be audited, so `vulnerable` is only what was reported."""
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
