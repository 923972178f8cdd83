"""Why an item needs its owner. Pure."""

from enum import StrEnum

from stores.work.items import LandBlocked, Section, State, WorkItem
from stores.work.runs import Run, failures


class Need(StrEnum):
    """In the words that a row shows."""

    READY = "ready to land"
    TESTS_RED = "tests red"
    DEFECT = "review found a defect"
    UNFINISHED = "unfinished"
    CONFLICT = "conflict"
    PUSH_FAILED = "push failed"
    QUESTION = "question"
    TRUNK_RED = "trunk is red"
    FLAKY = "flaky gate"
    ENVIRONMENT = "gate cannot run"
    HOOK = "commit hook refused"
    GUARD = "held by a guard"
    CHECKOUT = "checkout in the way"
    LANDING_FAILED = "landing failed"
    NEVER_RAN = "never ran"
    FAILED = "failed"
    PULL_REQUEST = "pull request stuck"
    NOT_LANDED = "not landed"


_BLOCKED_BY: dict[str | None, Need] = {
    LandBlocked.AWAITING_OWNER: Need.READY,
    LandBlocked.NO_REQUIRED_GATE: Need.READY,
    LandBlocked.TRUNK_MOVED_REPEATEDLY: Need.READY,
    LandBlocked.TRUNK_MOVED_CONFLICT: Need.CONFLICT,
    LandBlocked.STALE_BASE_CONFLICT: Need.CONFLICT,
    LandBlocked.CONTINUATION_CONFLICT: Need.CONFLICT,
    LandBlocked.BRANCH_MOVED: Need.CONFLICT,
    LandBlocked.TRUNK_MOVED_GATES_FAILED: Need.TESTS_RED,
    LandBlocked.STALE_BASE_GATES_FAILED: Need.TESTS_RED,
    LandBlocked.PUSH_FAILED: Need.PUSH_FAILED,
    LandBlocked.PULL_REQUEST_FAILED: Need.PUSH_FAILED,
    LandBlocked.CHECKOUT_NOT_READY: Need.CHECKOUT,
    LandBlocked.GATES_WEAKENED: Need.GUARD,
    LandBlocked.SECRET_FOUND: Need.GUARD,
    LandBlocked.FILE_TOO_LARGE: Need.GUARD,
    LandBlocked.REPOSITORY_ALTERED: Need.GUARD,
    LandBlocked.TRUNK_RED: Need.TRUNK_RED,
    LandBlocked.GATE_FLAKY: Need.FLAKY,
    LandBlocked.ENVIRONMENT_FAULT: Need.ENVIRONMENT,
}
_BY_VERDICT: dict[str | None, Need] = {"defect": Need.DEFECT, "remainder": Need.UNFINISHED}


def need_of(item: WorkItem, run: Run | None) -> Need | None:
    """Of several faults, the one to deal with first. None if nothing is owed."""
    outcome = item.outcome
    if item.state.section is not Section.OPEN:
        waiting = Need.QUESTION if item.is_asking else Need.PULL_REQUEST
        return waiting if item.runs_and_needs_owner else None
    if item.state is State.NEEDS_DECISION:
        return Need.NEVER_RAN if item.stranded else Need.QUESTION
    if outcome.withheld or outcome.bypassed:
        return Need.GUARD
    if blocked := _BLOCKED_BY.get(outcome.land_blocked):
        return blocked
    if item.state is State.FAILED:
        return Need.FAILED
    if run and failures(run.gates):
        return Need.TESTS_RED
    if run and run.commit_refusal is not None and outcome.verdict != "defect":
        return Need.HOOK
    if outcome.land_blocked:
        return Need.LANDING_FAILED
    return _BY_VERDICT.get(outcome.verdict, Need.NOT_LANDED)
