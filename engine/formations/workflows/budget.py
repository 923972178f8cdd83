"""What a run can still afford. Like any cap, a budget stops new work and never ends a node."""

from collections.abc import Iterator
from typing import NamedTuple

from engine.formations.workflows.language.definition import FanOut, Node, Prompted, Tool, Workflow
from stores.text import dollars
from stores.workflow_runs import Used, WorkflowRun


class _Cap(NamedTuple):
    key: str
    measure: str
    """The field of `Used` that counts towards it."""
    used: float
    limit: float

    def __str__(self) -> str:
        show = {"usd": dollars, "seconds": "{:.0f}s".format}.get(self.measure, str)
        return f"{self.key}, {show(self.used)} of {show(self.limit)} used"


_MEASURES = {"max_cost_usd": "usd", "max_duration": "seconds", "max_steps": "steps"}


def _caps(run: WorkflowRun) -> Iterator[_Cap]:
    """A nested workflow answers to its own budget, and to each one around it."""
    for frame in run.frames:
        used = run.used.since(frame.began)
        for key, limit in run.budget_of(frame).to_json().items():
            yield _Cap(key, _MEASURES[key], getattr(used, _MEASURES[key]), limit)


def exhausted(run: WorkflowRun, workflow: Workflow, node: Node) -> str | None:
    """The cap that keeps a node from starting. One that costs nothing needs no money."""
    parts = [workflow.nodes[name] for name in node.members] if isinstance(node, FanOut) else [node]
    needs = {
        "usd": any(isinstance(part, Prompted) for part in parts),
        "seconds": any(isinstance(part, Prompted | Tool) for part in parts),
        "steps": True,
    }
    return next((str(c) for c in _caps(run) if needs[c.measure] and c.used >= c.limit), None)


def cannot_fund(run: WorkflowRun, lap: Used) -> str | None:
    """The cap that another lap like the last would overrun."""
    for cap in _caps(run):
        price = getattr(lap, cap.measure)
        if price and round(cap.used + price, 9) > cap.limit:
            return str(cap)
    return None
