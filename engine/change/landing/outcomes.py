"""How an attempt to land can end."""

from enum import StrEnum

from engine.gateways.git import Commit
from stores.record import Record
from stores.work.items import PullRequest


class LandBlocked(StrEnum):
    TRUNK_MOVED_CONFLICT = "trunk_moved_conflict"
    TRUNK_MOVED_GATES_FAILED = "trunk_moved_gates_failed"
    STALE_BASE_CONFLICT = "stale_base_conflict"
    STALE_BASE_GATES_FAILED = "stale_base_gates_failed"
    TRUNK_MOVED_REPEATEDLY = "trunk_moved_repeatedly"
    TRUNK_RED = "trunk_red"
    GATE_FLAKY = "gate_flaky"
    ENVIRONMENT_FAULT = "environment_fault"
    CHECKOUT_NOT_READY = "checkout_not_ready"
    GIT_FAILED = "git_failed"
    PUSH_FAILED = "push_failed"
    CONTINUATION_CONFLICT = "continuation_conflict"
    NO_REQUIRED_GATE = "no_required_gate"
    GATES_WEAKENED = "gates_weakened"
    SECRET_FOUND = "secret_found"
    FILE_TOO_LARGE = "file_too_large"
    REPOSITORY_ALTERED = "repository_altered"
    AWAITING_OWNER = "awaiting_owner"
    AWAITING_MERGE = "awaiting_merge"
    PULL_REQUEST_FAILED = "pull_request_failed"
    PULL_REQUEST_CLOSED = "pull_request_closed"


HOLDS_UP_EVERY_CHANGE = (LandBlocked.TRUNK_RED, LandBlocked.ENVIRONMENT_FAULT)
BLAMELESS = (*HOLDS_UP_EVERY_CHANGE, LandBlocked.GATE_FLAKY)
"""A gate is red, and not through the change's fault."""


class Landing(Record):
    commit: str | None = None
    """What is now on trunk. None with no block means that there was nothing to land."""
    pushed: bool = False
    blocked: LandBlocked | None = None
    note: str = ""
    arrivals: tuple[Commit, ...] = ()
    pull_request: PullRequest | None = None

    @property
    def awaited(self) -> PullRequest | None:
        return self.pull_request if self.blocked is LandBlocked.AWAITING_MERGE else None

    @property
    def tip(self) -> str | None:
        """Trunk as the landing left it, with whatever a reviewer added to its pull request."""
        return self.pull_request.merge_commit if self.pull_request else self.commit

    def describe(self, trunk: str) -> str:
        if self.awaited:
            return f"proposed as {self.awaited.url}"
        if self.blocked:
            return f"{self.blocked}: {self.note}"
        if self.commit and self.pull_request:
            return f"#{self.pull_request.number} merged into {trunk} as {self.commit[:12]}"
        headline = f"landed on {trunk} as {self.commit[:12]}" if self.commit else "nothing to land"
        return "; ".join(filter(None, [headline + " and pushed" * self.pushed, self.note]))
