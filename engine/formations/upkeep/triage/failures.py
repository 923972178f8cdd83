"""A night's failures: what was still failing when each run ended, and how they add up.

One fault may show in many projects, and one gate may fail in many runs.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import takewhile

from engine.change.payloads import (
    ChangeEnded,
    ExecutionCompleted,
    GatesRan,
    GateVerificationCompleted,
    PreflightCompleted,
)
from engine.change.pipeline import Ending
from engine.change.requests import REVIEWED
from engine.core.payloads import WorkInterrupted
from engine.formations.upkeep.iteration.payloads import TriageCompleted
from engine.formations.upkeep.triage.classification import (
    Diagnosis,
    classify_gate,
    classify_interruption,
    signature,
)
from engine.formations.upkeep.triage.payloads import (
    FailureClass,
    InfraIncident,
    MaintenanceTriageCompleted,
    TriageAction,
    TriagedFailure,
)
from stores import events, times
from stores.database import Tx
from stores.events import Event
from stores.text import one_line
from stores.work.runs import GateResult

LOOK_BACK = timedelta(days=14)

_GATE_RUNS = (PreflightCompleted.EVENT, GateVerificationCompleted.EVENT)
WIDESPREAD = 3
CHRONIC = 3


@dataclass(frozen=True)
class Failure:
    project: str
    gate: str
    """Or the stage, if it was no gate that failed."""
    diagnosis: Diagnosis
    streak: int = 1
    item_id: str | None = None


def failures_of(tx: Tx, project: str, item_id: str) -> list[Failure]:
    happened = [logged.event for logged in events.of_item(tx, item_id, _GATE_RUNS)]
    red = [result for result in _last_results(happened).values() if not result.passed]
    earlier = _earlier_runs(tx, project, item_id) if red else []
    others = list(_besides_gates(tx, item_id))
    if not any(it.blocks for it in red) and all(stage == "triage" for stage, _ in others):
        others += _refusals(tx, item_id)
    return [
        *(
            Failure(project, it.name, classify_gate(it), 1 + _streak(it.name, earlier), item_id)
            for it in red
        ),
        *(Failure(project, *found, item_id=item_id) for found in others),
    ]


def _last_results(happened: Iterable[Event]) -> dict[str, GateResult]:
    """A gate that passed on a later try is no failure."""
    runs = (GatesRan.model_validate(it.payload) for it in happened)
    return {result.name: result for run in runs if not run.skipped for result in run.results}


def _earlier_runs(tx: Tx, project: str, item_id: str) -> list[dict[str, GateResult]]:
    """Newest first. A run counts once however often it retried, and a task is no run of trunk."""
    by_item: dict[str, list[Event]] = {}
    since = times.now() - LOOK_BACK
    for _, event, filing in events.real_since(tx, _GATE_RUNS, since, project):
        if (
            filing.item_id
            and filing.item_id != item_id
            and event.payload["workflow"] != REVIEWED.workflow
        ):
            by_item.setdefault(filing.item_id, []).append(event)
    return [_last_results(happened) for happened in reversed(by_item.values())]


def _streak(gate: str, earlier: Sequence[dict[str, GateResult]]) -> int:
    results = (run[gate] for run in earlier if gate in run)
    return sum(1 for _ in takewhile(lambda result: not result.passed, results))


def _besides_gates(tx: Tx, item_id: str) -> Iterator[tuple[str, Diagnosis]]:
    for triaged in events.payloads_of(tx, TriageCompleted, item_id):
        if not triaged.accepted:
            yield "triage", Diagnosis(FailureClass.NOISE, one_line(triaged.reason, 300))
    executions = events.payloads_of(tx, ExecutionCompleted, item_id)
    for last in {each.workflow: each for each in executions}.values():
        if not last.success:
            yield f"{last.workflow} agent", Diagnosis(_class_of(last), one_line(last.summary, 300))
    for interruption in events.payloads_of(tx, WorkInterrupted, item_id):
        if interruption.cause == "failed":
            yield interruption.block, classify_interruption(interruption.detail)


def _refusals(tx: Tx, item_id: str) -> Iterator[tuple[str, Diagnosis]]:
    """With no gate or agent at fault, one of Foundry's own checks ended it."""
    for ended in events.payloads_of(tx, ChangeEnded, item_id):
        if ended.ending in (Ending.FAILED, Ending.PRESERVED):
            yield ended.workflow, Diagnosis(FailureClass.MISCONFIG, one_line(ended.summary, 300))


def _class_of(failed: ExecutionCompleted) -> FailureClass:
    """Work that Foundry refused is the owner's to look at, and never a passing fault."""
    if failed.needs_review:
        return FailureClass.MISCONFIG
    return FailureClass.CODE_ERROR if failed.defective else FailureClass.AGENT_FAULT


def triage(failures: Sequence[Failure]) -> MaintenanceTriageCompleted:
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
        suppressed_count=len(collapsed) + counts[TriageAction.SUPPRESS_INFRA],
        auto_fixable_count=counts[TriageAction.AUTO_FIXABLE],
        policy_count=counts[TriageAction.POLICY_CALL],
        investigation_count=counts[TriageAction.NEEDS_INVESTIGATION],
        escalation_count=counts[TriageAction.ESCALATE],
    )


def _correlated(failures: Sequence[Failure]) -> dict[str, list[Failure]]:
    alike = defaultdict(list)
    for failure in failures:
        if failure.diagnosis.failure_class.decision is TriageAction.SUPPRESS_INFRA:
            alike[signature(failure.diagnosis.evidence)].append(failure)
    return {key: group for key, group in alike.items() if len(_projects(group)) >= WIDESPREAD}


def _projects(failures: Sequence[Failure]) -> tuple[str, ...]:
    return tuple(sorted({failure.project for failure in failures}))


def _verdict(failure: Failure) -> TriagedFailure:
    failure_class, evidence, fix = failure.diagnosis
    if failure.streak >= CHRONIC:
        evidence = f"failed {failure.streak} runs in a row, now as {failure_class}: {evidence}"
        failure_class = FailureClass.DEADLOCK
    return TriagedFailure(
        project=failure.project,
        gate=failure.gate,
        failure_class=failure_class,
        decision=failure_class.decision,
        evidence=evidence,
        proposed_command=fix,
        item_id=failure.item_id,
    )
