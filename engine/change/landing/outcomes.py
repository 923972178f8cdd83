"""How an attempt to land can end."""

from typing import Annotated

from engine.gateways.git import Commit
from stores.record import Omitted, Record
from stores.work.items import LandBlocked, PullRequest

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
    head: str | None = None
    """What a revision has pushed to that pull request."""
    earlier: Annotated[tuple[str, ...], Omitted] = ()
    """Its other commits on trunk, where a pull request with revisions was rebased there."""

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
