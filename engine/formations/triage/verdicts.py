"""Weighing a night's failures together: one fault in many projects, one gate in many runs."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from engine.formations.triage.classification import signature
from engine.formations.triage.failures import Failure
from engine.formations.triage.payloads import (
    Decision,
    FailureClass,
    InfraIncident,
    MaintenanceTriageCompleted,
    Verdict,
)

WIDESPREAD = 3
CHRONIC = 3


def weigh(failures: Sequence[Failure]) -> MaintenanceTriageCompleted:
    incidents = _correlated(failures)
    collapsed = [failure for group in incidents.values() for failure in group]
    verdicts = tuple(_verdict(failure) for failure in failures if failure not in collapsed)
    counts = Counter(verdict.decision for verdict in verdicts)
    return MaintenanceTriageCompleted(
        success=True,
        skipped=False,
        verdicts=verdicts,
        infra_incidents=tuple(
            InfraIncident(
                signature=shared,
                projects=_projects(group),
                sample_evidence=group[0].diagnosis.evidence,
            )
            for shared, group in incidents.items()
        ),
        total_failures=len(failures),
        suppressed_count=len(collapsed) + counts[Decision.SUPPRESS_INFRA],
        auto_fixable_count=counts[Decision.AUTO_FIXABLE],
        policy_count=counts[Decision.POLICY_CALL],
        investigation_count=counts[Decision.NEEDS_INVESTIGATION],
        escalation_count=counts[Decision.ESCALATE],
    )


def _correlated(failures: Sequence[Failure]) -> dict[str, list[Failure]]:
    alike = defaultdict(list)
    for failure in failures:
        if failure.diagnosis.failure_class.decision is Decision.SUPPRESS_INFRA:
            alike[signature(failure.diagnosis.evidence)].append(failure)
    return {key: group for key, group in alike.items() if len(_projects(group)) >= WIDESPREAD}


def _projects(failures: Sequence[Failure]) -> tuple[str, ...]:
    return tuple(sorted({failure.project for failure in failures}))


def _verdict(failure: Failure) -> Verdict:
    failure_class, evidence, fix = failure.diagnosis
    if failure.streak >= CHRONIC:
        evidence = f"failed {failure.streak} runs in a row, now as {failure_class}: {evidence}"
        failure_class = FailureClass.DEADLOCK
    return Verdict(
        project=failure.project,
        gate=failure.gate,
        failure_class=failure_class,
        decision=failure_class.decision,
        evidence=evidence,
        proposed_command=fix,
        item_id=failure.item_id,
    )
