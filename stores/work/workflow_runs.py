"""Where one item has got to in a declared workflow. It is all that another needs to carry on."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field

from stores.database import Tx
from stores.record import Json, Omitted, Record, Timestamp
from stores.settings.document import Dollars, Positive
from stores.settings.document import Seconds as Seconds
from stores.work import sessions


class WorkflowBudget(Record):
    model_config = ConfigDict(extra="forbid")

    max_cost_usd: Dollars | None = None
    max_duration: Seconds | None = None
    max_steps: Positive | None = None
    max_tokens: Positive | None = None

    def overridden_by(self, other: "WorkflowBudget") -> Self:
        return self.but(**other.to_json())


class Used(Record):
    usd: float = 0
    unmeasured: Annotated[int, Omitted] = 0
    """Agent runs whose cost is not known, and so is not in `usd`."""
    seconds: float = 0
    """In nodes. Waiting for a person, a provider or a slot does not count."""
    steps: int = 0
    tokens: Annotated[int, Omitted] = 0

    def since(self, earlier: "Used") -> "Used":
        return Used(
            usd=round(self.usd - earlier.usd, 9),
            seconds=self.seconds - earlier.seconds,
            steps=self.steps - earlier.steps,
            tokens=self.tokens - earlier.tokens,
        )


class WorkflowFile(Record):
    """As it was read, so that an edit cannot change a run that is under way."""

    path: Path
    text: str
    calls: dict[str, Path] = Field(default_factory=dict)
    """What the name in each of its `workflow` nodes stood for."""


class NodeRecord(Record):
    type: str
    leads_to: tuple[str, ...] = ()
    branches: Annotated[tuple[str, ...], Omitted] = ()
    only_in_branches: Annotated[bool, Omitted] = False
    visits: int = 0
    ok: bool | None = None
    summary: str = ""


class BranchProgress(Record):
    """Where a branch of several nodes has got to. Its fields are as a frame's, and its alone."""

    at: str
    finished: bool = False
    came_from: str | None = None
    outputs: dict[str, Json] = Field(default_factory=dict)
    taken: dict[str, dict[int, int]] = Field(default_factory=dict)
    steps: int = 0


class BranchWork(Record):
    """The edits of a branch with its own worktree. A resume may move the run to a newer base."""

    base: str
    start: str
    """The run's work when the branch began."""
    commit: str
    provided: tuple[str, ...] | None = None
    """What setting up put in its worktree. None while that is not ready to be worked in."""
    asked: dict[str, str] = Field(default_factory=dict)
    """As the run's, which takes them in only if these edits are kept."""
    account: str = ""
    merged: dict[str, str] = Field(default_factory=dict)
    """By the commit that they were merged into, the result."""


class BranchRecord(Record):
    """It has ended once it has an output or an error."""

    node: str
    item: Any = None
    output: Json | None = None
    error: str | None = None
    progress: BranchProgress | None = None
    work: BranchWork | None = None

    @property
    def has_ended(self) -> bool:
        return self.output is not None or self.error is not None

    @property
    def ok(self) -> bool:
        return bool(self.output and self.output["ok"])


class Frame(Record):
    """One pass through one file. A nested workflow has its own."""

    path: Path
    name: str
    budget: WorkflowBudget
    given: Json
    """The variables that do not take their defaults."""
    nodes: dict[str, NodeRecord]
    at: str
    finished: bool = False
    """The node's output is in, and only its edge is still to be chosen."""
    came_from: str | None = None
    outputs: dict[str, Json] = Field(default_factory=dict)
    taken: dict[str, dict[int, int]] = Field(default_factory=dict)
    """By node, how often each of its edges has been taken."""
    began: Used
    entered: dict[str, Used] = Field(default_factory=dict)
    """What had been used when each node was last reached, which is how a loop is priced."""
    branches: dict[int, BranchRecord] = Field(default_factory=dict)
    """Of the fan-out that it is at."""
    of_branch: Json | None = None
    """Its `item` and `index`, if it only stands for a branch. Such a frame is never stored."""


class Awaited(Record):
    """What a `wait` node is waiting for."""

    event_type: str | None = None
    seen: int
    """The number of the last event that it has looked at."""
    until: Timestamp | None = None
    """Unset by a resume, which starts the timeout afresh."""


class Mark(Record):
    """Names a checkpoint: one arrival of a run at a node."""

    item_id: str
    step: int
    """How many steps the run had used."""
    node: str


class Halt(Record):
    kind: Literal["done", "failed", "cancelled", "budget", "question"]
    reason: str
    choices: Annotated[tuple[str, ...], Omitted] = ()
    details: Annotated[str, Omitted] = ""


class WorkflowRun(Record):
    item_id: str
    files: tuple[WorkflowFile, ...]
    """The first is the one that was asked for."""
    frames: tuple[Frame, ...]
    """Outermost first."""
    caps: WorkflowBudget = Field(default_factory=WorkflowBudget)
    """The owner's, which replace those in the files."""
    used: Used = Field(default_factory=Used)
    earlier_items: tuple[str, ...] = ()
    """Those that carried the same run before this one."""
    saved: str | None = None
    """The commit that holds the edits so far."""
    asked: dict[str, str] = Field(default_factory=dict)
    """What each node that edited was first told to do. It is the reviewer's objective."""
    account: str = ""
    """The closing message of the last agent that edited."""
    guidance: tuple[str, ...] = ()
    halt: Halt | None = None
    waits: Annotated[dict[str, Awaited], Omitted] = Field(default_factory=dict)
    """Of the node that it is at, or of that node's branches."""
    checkpoint: Mark | None = None
    """The latest."""

    @property
    def item_ids(self) -> tuple[str, ...]:
        return (*self.earlier_items, self.item_id)

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    @property
    def position(self) -> str:
        return "/".join(frame.at for frame in self.frames)

    def here(self, **changes: object) -> Self:
        return self.but(frames=(*self.frames[:-1], self.frame.but(**changes)))

    def budget_of(self, frame: Frame) -> WorkflowBudget:
        return frame.budget.overridden_by(self.caps)

    def to_output(self) -> Json:
        top = self.frames[0]
        return {
            "name": top.name,
            "file": str(top.path),
            "at": self.position,
            "vars": top.given,
            "budget": self.budget_of(top).to_output(),
            "used": self.used.to_output(),
            "nodes": {name: node.to_output() for name, node in top.nodes.items()},
            "outputs": top.outputs,
            **({"halt": self.halt.to_output()} if self.halt else {}),
        }


def save(tx: Tx, run: WorkflowRun) -> None:
    tx.execute("INSERT OR REPLACE INTO workflow_runs VALUES (?, ?)", (run.item_id, run.to_text()))


def find(tx: Tx, item_id: str) -> WorkflowRun | None:
    row = tx.execute("SELECT body FROM workflow_runs WHERE item_id = ?", (item_id,)).fetchone()
    return None if row is None else WorkflowRun.model_validate_json(row[0])


def get(tx: Tx, item_id: str) -> WorkflowRun:
    found = find(tx, item_id)
    assert found is not None, f"{item_id} has not begun a workflow"
    return found


def priced(tx: Tx, run: WorkflowRun) -> WorkflowRun:
    """With all that it has spent by now, in stopped and failed nodes too."""
    ended = [it for id_ in run.item_ids for it in sessions.of_item(tx, id_) if it.status]
    costs = [it.cost.usd if it.cost else None for it in ended]
    usd = round(sum(filter(None, costs)), 9)
    tokens = sum(it.usage.total_tokens for it in ended if it.usage)
    return run.but(used=run.used.but(usd=usd, unmeasured=costs.count(None), tokens=tokens))
