from engine.change.stages.prepare import ChooseBase
from engine.formations.formation import Formation
from engine.formations.vulnerabilities.audits import (
    AuditMainBranch,
    AuditReleaseTag,
    ChooseRemediationBase,
)
from engine.formations.vulnerabilities.detecting import ScanDependencies
from engine.formations.vulnerabilities.payloads import (
    RemediationStarted,
    ScanRequested,
    VulnerabilityDetected,
)
from engine.formations.vulnerabilities.remediating import (
    CompleteRemediation,
    ConfirmRemediation,
    RemediateVulnerability,
)
from engine.work.admission import Ticket, WorkRoot
from stores.events import Event
from stores.work_item import Kind


def _remediation(root: Event) -> Ticket:
    detected = VulnerabilityDetected.model_validate(root.payload)
    where = f" in {detected.package}" if detected.package else ""
    objective = f"Fix {', '.join([detected.cve, *detected.related])}{where}"
    return Ticket(Kind.REMEDIATION, objective, agent=detected.first_agent)


VULNERABILITIES = Formation(
    blocks=[
        ChooseBase.on(ScanRequested),
        ScanDependencies(),
        ChooseRemediationBase(),
        AuditReleaseTag(),
        AuditMainBranch(),
        RemediateVulnerability(),
        ConfirmRemediation(),
        CompleteRemediation(),
    ],
    span_openers=[ScanRequested, VulnerabilityDetected, RemediationStarted],
    work_roots={
        ScanRequested: WorkRoot(lambda _: Ticket(Kind.WORKFLOW, "Scan for vulnerabilities")),
        VulnerabilityDetected: WorkRoot(_remediation),
    },
)
