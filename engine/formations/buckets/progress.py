"""How far a run has come, worked out from its events and its units' items."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from engine.change.landing.outcomes import BLAMELESS
from engine.change.payloads import ExecutionCompleted, TaskRunCompleted
from engine.change.verdict import Tag
from engine.formations.buckets.payloads import (
    BucketRunCompleted,
    BucketRunStarted,
    BucketStopRequested,
    BucketUnitPassedOver,
    Listed,
    UnitStatus,
)
from engine.formations.tasks.payloads import ExecutionRequested
from stores import events
from stores.database import Tx
from stores.dispatch import chains, steps
from stores.dispatch.steps import StepState
from stores.events import Event
from stores.record import Json
from stores.work import items, runs
from stores.work.items import LandBlocked, State, WorkItem
from stores.work.runs import GateResult, failures

_CLASHES = (
    LandBlocked.TRUNK_MOVED_CONFLICT,
    LandBlocked.TRUNK_MOVED_GATES_FAILED,
    LandBlocked.TRUNK_MOVED_REPEATEDLY,
    LandBlocked.STALE_BASE_CONFLICT,
    LandBlocked.STALE_BASE_GATES_FAILED,
    LandBlocked.CONTINUATION_CONFLICT,
)


@dataclass(frozen=True)
class UnitProgress:
    unit: Listed
    status: UnitStatus = UnitStatus.OPEN
    reason: str = ""
    item: WorkItem | None = None
    """Its task, or the owner's latest follow-up to that."""

    def to_output(self) -> Json:
        outcome = self.item.outcome if self.item else None
        facts = {
            "status": self.status,
            "reason": self.reason,
            "item_id": self.item and self.item.id,
            "merge_commit": outcome and self.status is UnitStatus.MERGED and outcome.landed_commit,
            "preservation_ref": outcome and outcome.preservation_ref,
        }
        return self.unit.to_output() | {name: value for name, value in facts.items() if value}


@dataclass(frozen=True)
class BucketRun:
    id: str
    """Of the event that started it."""
    project: str
    plan: BucketRunStarted
    started_at: datetime
    finished_at: datetime | None
    units: list[UnitProgress]
    """Without those that the owner withdrew before their turn."""
    stopping: bool
    halted: str | None

    @property
    def to_come(self) -> list[Listed]:
        return [it.unit for it in self.units if it.status is UnitStatus.OPEN and it.item is None]

    @property
    def tally(self) -> Counter[UnitStatus]:
        return Counter(it.status for it in self.units)

    @property
    def all_merged(self) -> bool:
        return self.tally[UnitStatus.MERGED] == len(self.units)

    def to_output(self) -> Json:
        return {
            "id": self.id,
            "project": self.project,
            "folder": str(self.plan.folder),
            "branch": self.plan.branch,
            **self.plan.model_dump(include={"verifier", "risk_tier"}, exclude_none=True),
            "state": "finished" if self.finished_at else "running",
            "all_merged": self.all_merged,
            **({"halted": self.halted} if self.halted else {}),
            "tally": self.tally,
            "units": [it.to_output() for it in self.units],
        }


def recent(tx: Tx, limit: int) -> list[BucketRun]:
    return [run_of(tx, root) for root in events.newest_first(tx, BucketRunStarted.EVENT, limit)]


def latest_of(tx: Tx, folder: Path) -> BucketRun | None:
    roots = events.newest_first(tx, BucketRunStarted.EVENT, 1, folder=str(folder))
    return run_of(tx, roots[0]) if roots else None


def run_of(tx: Tx, root: Event) -> BucketRun:
    def said(event_type: str) -> list[Event]:
        return [it.event for it in events.in_chain(tx, root.id, [event_type])]

    plan, chain = BucketRunStarted.model_validate(root.payload), chains.get(tx, root.id)
    progress = {unit.id: UnitProgress(unit) for unit in plan.units}
    for request in said(ExecutionRequested.EVENT):
        unit, item = progress[request.payload["unit"]["id"]].unit, items.with_root(tx, request.id)
        assert item is not None, "a request is admitted with its event"
        item = _latest_attempt(tx, item)
        progress[unit.id] = UnitProgress(unit, status_of(tx, item), item.reason, item)
    for event in said(BucketUnitPassedOver.EVENT):
        passed = BucketUnitPassedOver.model_validate(event.payload)
        if passed.unreadable:
            unit = progress[passed.unit].unit
            progress[unit.id] = UnitProgress(unit, UnitStatus.FAILED, passed.reason)
        else:
            del progress[passed.unit]
    completed = events.latest(tx, BucketRunCompleted, root.id)
    halted = completed.halted if completed else None
    return BucketRun(
        id=root.id,
        project=root.project,
        plan=plan,
        started_at=root.occurred_at,
        finished_at=chain.finished_at,
        units=list(progress.values()),
        stopping=bool(said(BucketStopRequested.EVENT)),
        halted=_fault_in(tx, root.id) if chain.interrupted else halted,
    )


def status_of(tx: Tx, item: WorkItem) -> UnitStatus:
    if item.state is State.LANDED:
        return UnitStatus.REJECTED if item.reverts else UnitStatus.MERGED
    if item.state.is_live and item.started_at is None:
        return UnitStatus.IN_PROGRESS if item.resumes else UnitStatus.OPEN
    if item.state.is_live:
        executed = events.latest(tx, ExecutionCompleted, item.root_event_id)
        return UnitStatus.CODE_COMPLETE if executed and executed.success else UnitStatus.IN_PROGRESS
    completed = events.latest(tx, TaskRunCompleted, item.root_event_id)
    if completed is None:
        return UnitStatus.FAILED if item.state is State.FAILED else UnitStatus.BLOCKED
    if item.outcome.verdict is None:  # The owner stopped it.
        return UnitStatus.BLOCKED
    run = runs.find(tx, item.id)
    return final_status(completed, run.gates if run else ())


def final_status(task: TaskRunCompleted, gates: Sequence[GateResult]) -> UnitStatus:
    if task.landed or task.success:
        return UnitStatus.MERGED
    if task.land_blocked in _CLASHES:
        return UnitStatus.CONFLICT
    if task.land_blocked in BLAMELESS:
        return UnitStatus.BLOCKED
    if task.unusable:
        return UnitStatus.ESCALATED
    if task.verdict is Tag.BLOCKED_ON_DECISION:
        return UnitStatus.BLOCKED
    if task.verdict is Tag.RUNNER_ERROR or task.land_blocked is LandBlocked.GIT_FAILED:
        return UnitStatus.FAILED
    if failures(gates):
        return UnitStatus.FAILED
    return UnitStatus.BLOCKED if task.verdict is Tag.COMPLETE else UnitStatus.REJECTED


def speaks_for_its_unit(item: WorkItem) -> bool:
    """A revert that has not landed leaves its unit merged."""
    if item.reverts:
        return item.state is State.LANDED
    return item.state.is_live or item.started_at is not None


def _latest_attempt(tx: Tx, item: WorkItem) -> WorkItem:
    latest = item
    while item.followed_by and not item.reverts:  # A revert's own follow-ups only settle it.
        item = items.get(tx, item.followed_by)
        latest = item if speaks_for_its_unit(item) else latest
    return latest


def _fault_in(tx: Tx, chain_id: str) -> str:
    failed = (step for step in steps.started_in(tx, chain_id) if step.state is StepState.FAILED)
    return "; ".join(step.summary for step in failed)
