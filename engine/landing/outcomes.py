"""How an attempt to land can end."""

from enum import StrEnum

from engine.gateways.git import Commit
from stores.record import Record


class LandBlocked(StrEnum):
    TRUNK_MOVED_CONFLICT = "trunk_moved_conflict"
    TRUNK_MOVED_GATES_FAILED = "trunk_moved_gates_failed"
    STALE_BASE_CONFLICT = "stale_base_conflict"
    STALE_BASE_GATES_FAILED = "stale_base_gates_failed"
    TRUNK_MOVED_REPEATEDLY = "trunk_moved_repeatedly"
    CHECKOUT_NOT_READY = "checkout_not_ready"
    GIT_FAILED = "git_failed"
    PUSH_FAILED = "push_failed"
    CONTINUATION_CONFLICT = "continuation_conflict"
    NO_REQUIRED_GATE = "no_required_gate"
    GATES_WEAKENED = "gates_weakened"
    AWAITING_OWNER = "awaiting_owner"


class Landing(Record):
    commit: str | None = None
    """What is now on trunk. None with no block means that there was nothing to land."""
    pushed: bool = False
    blocked: LandBlocked | None = None
    note: str = ""
    arrivals: tuple[Commit, ...] = ()

    def describe(self, trunk: str) -> str:
        if self.blocked:
            return f"{self.blocked}: {self.note}"
        headline = f"landed on {trunk} as {self.commit[:12]}" if self.commit else "nothing to land"
        return "; ".join(filter(None, [headline + " and pushed" * self.pushed, self.note]))
