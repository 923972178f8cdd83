"""What a node is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from engine.change.workspace import Workspace
from engine.core import Change, StepContext
from stores.errors import FoundryError
from stores.record import Json
from stores.work.workflow_runs import WorkflowRun


class NodeFailed(FoundryError):
    """It has no output to give. A command that exits 1 does have one."""


class OutOfBudget(FoundryError):
    pass


@dataclass(frozen=True)
class Visit:
    space: Workspace
    run: WorkflowRun
    name: str
    scope: Json
    edits: bool
    label: str = ""
    """Tells a branch's processes from those of the others in its step."""
    branch: int | None = None

    @property
    def step(self) -> StepContext:
        return self.space.step

    @property
    def path(self) -> str:
        """Its name, after those of the nodes that it is nested in."""
        return "/".join([*(frame.at for frame in self.run.frames[:-1]), self.name])


@dataclass(frozen=True)
class NodeResult:
    output: Json
    summary: str
    log: str = ""
    changes: Sequence[Change] = ()
    asked: str = ""
    """What it was told to change, for the reviewer."""
    account: str = ""
    asked_of_branches: Mapping[str, str] = field(default_factory=dict)
    """Likewise, by node, for the branches whose edits a fan-out has kept."""

    def applied_to(self, run: WorkflowRun, visit: Visit) -> WorkflowRun:
        news = {visit.path: self.asked} if self.asked else self.asked_of_branches
        asked = run.asked | {path: run.asked.get(path, said) for path, said in news.items()}
        return run.but(asked=asked, account=self.account or run.account)
