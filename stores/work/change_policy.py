"""Everything that differs between one kind of change and another."""

from enum import StrEnum
from typing import Annotated

from stores.record import Omitted, Record


class Stage(StrEnum):
    EXECUTE = "execute"
    REPAIR = "repair"
    """Execute again, with feedback."""
    GATES = "gates"
    REVIEW = "review"
    CHECK = "check"
    """The formation that asked for the change judges it, by rules of its own."""
    LAND = "land"


class Cause(StrEnum):
    """Why work goes back to its agent."""

    AGENT = "agent"
    """It broke down, or changed nothing."""
    GUARD = "guard"
    HOOK = "hook"
    GATES = "gates"
    REVIEW = "review"
    """By a reviewer, or by a rule that stands in for one."""
    CONFLICT = "conflict"
    PULL_REQUEST = "pull_request"
    """A check failed there, someone asked for changes, or it came to conflict with trunk."""
    OWNER = "owner"
    """They have written to its agent. It uses no allowance."""


class Preflight(StrEnum):
    """Whether the gates are first run on trunk as it stands."""

    NEVER = "never"
    FIRST = "first"
    ONLY = "only"
    """And no change follows."""


class Approval(StrEnum):
    """Whether checked work waits for its owner."""

    BY_PROJECT = "by_project"
    NEEDED = "needed"
    GIVEN = "given"


class ChangePolicy(Record):
    workflow: str
    """Labels its events, so that the formation can pick out its own. No stage compares it."""
    preflight: Preflight = Preflight.NEVER
    needs_proof: bool = False
    """The agent must show a check failing before its change, and passing after it."""
    verifier: str | None = None
    """A command that it must pass, as if trunk had it among its required gates."""
    retries: int = 0
    """The formation's own allowance, which also covers an agent's breakdown and a suppression."""
    repairs: int = 0
    """The owner's allowance, which also covers a refused commit and a conflict."""
    uncounted: Annotated[int, Omitted] = 0
    """Attempts after the first that no longer count, since a person has reviewed the change."""
    resolves_conflicts: bool = False
    """Its agent is given earlier work that conflicts with trunk, even with no repairs."""
    mends_trunk: bool = False
    """A gate that is red on trunk is its job, and so no excuse."""
    after_green_gates: Stage = Stage.LAND
    reviews_repairs: bool = False
    """Its work needs no review, until an agent has touched it."""
    after_red_gates: Stage | None = None
    """Who is shown a red gate when no repair is left. The work cannot land, whatever they say."""
    lands_in_part: bool = True
    """Sound work that leaves a remainder is better on trunk than on a long-lived branch."""
    merge_queue: bool = False
    """Other changes may be landing at the same time, so it takes its turn among them."""
    contends: Annotated[bool, Omitted] = False
    """It is one of several candidates, and is reviewed and landed only if it is chosen."""
    supervised: bool | None = None
    """In place of the project's word on a supervisor."""
    confined: bool | None = None
    """In place of the project's word, as when `setup` tries the gates the other way."""
    by_stranger: Annotated[bool, Omitted] = False
    """Confined in any case, with none of the owner's files, variables or shared caches."""
    approval: Approval = Approval.BY_PROJECT
    ends_with_verdict: bool = False
    """It is all that its item does, so its verdict settles that. If not, its formation goes on."""

    @property
    def reviewed(self) -> bool:
        """Whether an agent's work is."""
        return self.after_green_gates is Stage.REVIEW or self.reviews_repairs or self.contends

    def allowance(self, cause: Cause) -> int:
        """How many attempts may follow the first, when this is what is wrong."""
        if cause in (Cause.AGENT, Cause.GUARD):
            return self.retries
        if cause in (Cause.HOOK, Cause.CONFLICT, Cause.PULL_REQUEST):
            return self.uncounted + self.repairs
        return self.uncounted + max(self.retries, self.repairs)
