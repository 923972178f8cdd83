from typing import Annotated, Self

from stores.events import Payload
from stores.record import Omitted, Record
from stores.runs import GateResult
from stores.settings.gates import Gate
from stores.settings.registry import Project
from stores.work_item import Kind

TASK = "task"
VALIDATE = "validate"
ITERATE = "iterate"
MAINTAIN = "maintain"
RELEASE = "release"
REMEDIATE = "remediate"
UNKNOWN = "unknown"
"""In place of an advisory's name."""
OWNER = "owner"
"""The workflow of a change that the owner has ruled on, and that needs no agent."""


class InWorkflow(Payload):
    """Shared blocks pass `workflow` along, so that each formation can pick out its own events."""

    workflow: str


class RunRequested(InWorkflow):
    """The base of every root event whose work needs a worktree."""

    unregistered: Project | None = None
    """Stands in for the registry's entry."""

    @property
    def first_agent(self) -> str | None:
        """The provider that it needs first. Empty means the project's, and None no agent."""
        return None

    @property
    def starts_from(self) -> str | None:
        """The preserved work that it takes up."""
        return None

    @property
    def lands_on(self) -> str | None:
        """A local branch, instead of trunk."""
        return None

    @property
    def delegates(self) -> bool:
        """It makes no change itself, but further requests that do."""
        return False

    @property
    def escalates(self) -> bool:
        """It looks for an altered repository itself, so as to ask its owner rather than fail."""
        return False


class AgentRunRequested(RunRequested):
    """A root whose work begins with an agent."""

    agent_provider: str | None = None

    @property
    def first_agent(self) -> str:
        return self.agent_provider or ""


class CharterCheckCompleted(InWorkflow):
    EVENT = "charter_check_completed"

    success: bool
    sources: tuple[str, ...]
    guidance: str


class GateResolutionCompleted(InWorkflow):
    EVENT = "gate_resolution_completed"

    gates: tuple[Gate, ...]


class GatesRan(InWorkflow):
    all_passed: bool
    required_passed: bool
    results: tuple[GateResult, ...]
    skipped: Annotated[bool, Omitted] = False

    @classmethod
    def of(cls, workflow: str, results: tuple[GateResult, ...], skipped: bool = False) -> Self:
        return cls(
            workflow=workflow,
            all_passed=all(result.passed for result in results),
            required_passed=not any(result.blocks for result in results),
            results=results,
            skipped=skipped,
        )

    @property
    def tally(self) -> str:
        if self.skipped or not self.results:
            return "skipped" if self.skipped else "no gates"
        failed = ", ".join(result.name for result in self.results if not result.passed)
        passed = sum(result.passed for result in self.results)
        return f"{passed}/{len(self.results)} gates passed" + (
            f"; failed: {failed}" if failed else ""
        )


class PreflightCompleted(GatesRan):
    EVENT = "preflight_completed"


class GateVerificationCompleted(GatesRan):
    EVENT = "gate_verification_completed"

    retry_count: int = 0


class PlanCompleted(InWorkflow):
    EVENT = "plan_completed"

    plan: str
    title: str | None = None
    """One line, for the commit and for whoever takes the work up."""
    correction_needed: bool = True
    correction_reason: str = ""


class RunBase(Record):
    head: str
    origin: str | None = None


class ExecutionCompleted(InWorkflow):
    EVENT = "execution_completed"

    success: bool
    summary: str
    changes_detected: bool
    execution_output: str = ""
    run_base: RunBase | None = None
    needs_review: Annotated[bool, Omitted] = False
    """It did not succeed for a reason that only the owner can weigh."""
    defective: Annotated[bool, Omitted] = False
    """It did not succeed because the work itself is at fault."""


class WorkSalvaged(Payload):
    EVENT = "work_salvaged"

    kind: Kind
    detail: str
    code: str | None = None
