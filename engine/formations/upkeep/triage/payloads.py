from enum import StrEnum
from pathlib import Path

from pydantic import ConfigDict, Field

from stores.events import Payload
from stores.record import Record


class TriageAction(StrEnum):
    SUPPRESS_INFRA = "suppress_infra"
    AUTO_FIXABLE = "auto_fixable"
    POLICY_CALL = "policy_call"
    NEEDS_INVESTIGATION = "needs_investigation"
    ESCALATE = "escalate"
    RECLASSIFY_BENIGN = "reclassify_benign"


class FailureClass(StrEnum):
    AGENT_FAULT = "agent_runner_fault"
    INFRA_FLAKE = "ci_infra_flake"
    DRIFT = "format_and_lint_drift"
    VULN_WITH_FIX = "vuln_with_fix"
    ROUTINE_BUMP = "routine_dependency_bump"
    VULN_NO_FIX = "vuln_no_fix"
    MAJOR_BUMP = "dependency_major_bump_or_constraint_relax"
    MISCONFIG = "gate_infra_misconfig"
    CODE_ERROR = "compile_and_static_analysis_code_error"
    TEST_BREAKAGE = "test_breakage"
    DEADLOCK = "chronic_deadlock"
    NOISE = "triage_rejected_noise"

    @property
    def decision(self) -> TriageAction:
        match self:
            case FailureClass.AGENT_FAULT | FailureClass.INFRA_FLAKE:
                return TriageAction.SUPPRESS_INFRA
            case FailureClass.DRIFT | FailureClass.VULN_WITH_FIX | FailureClass.ROUTINE_BUMP:
                return TriageAction.AUTO_FIXABLE
            case FailureClass.VULN_NO_FIX | FailureClass.MAJOR_BUMP | FailureClass.MISCONFIG:
                return TriageAction.POLICY_CALL
            case FailureClass.CODE_ERROR | FailureClass.TEST_BREAKAGE:
                return TriageAction.NEEDS_INVESTIGATION
            case FailureClass.DEADLOCK:
                return TriageAction.ESCALATE
            case FailureClass.NOISE:
                return TriageAction.RECLASSIFY_BENIGN


class TriagedFailure(Record):
    model_config = ConfigDict(populate_by_name=True)

    project: str
    gate: str
    failure_class: FailureClass = Field(validation_alias="class", serialization_alias="class")
    decision: TriageAction
    evidence: str
    proposed_command: str | None = None
    item_id: str | None = None


class InfraIncident(Record):
    signature: str
    decision: TriageAction = TriageAction.SUPPRESS_INFRA
    projects: tuple[str, ...]
    sample_evidence: str


class MaintenanceTriageCompleted(Payload):
    EVENT = "maintenance_triage_completed"

    success: bool
    skipped: bool
    digest_path: Path | None = None
    verdicts: tuple[TriagedFailure, ...]
    infra_incidents: tuple[InfraIncident, ...]
    total_failures: int
    suppressed_count: int
    auto_fixable_count: int
    policy_count: int
    investigation_count: int
    escalation_count: int


class MaintenanceTriageDigestWritten(MaintenanceTriageCompleted):
    EVENT = "maintenance_triage_digest_written"
