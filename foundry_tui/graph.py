"""How far a workflow has got, on screen and on the command line alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from engine.control.work.queue import Detail
from foundry_tui import wording
from stores.text import counted, dollars
from stores.work.items import State, WorkItem
from stores.work.workflow_runs import Frame, WorkflowRun


@dataclass(frozen=True)
class GraphLine:
    indent: str
    state: State
    name: str
    kind: str
    leads_to: str
    summary: str
    is_current: bool

    @property
    def mark(self) -> str:
        return wording.STATE_MARKS[self.state]


def headline(run: WorkflowRun) -> list[str]:
    """Its name, then what it has used of each cap."""

    def took(seconds: float) -> str:
        return wording.duration(timedelta(seconds=seconds))

    used, caps = run.used, run.budget_of(run.frames[0])
    cost, time, steps = caps.max_cost_usd, caps.max_duration, caps.max_steps
    return [
        run.frames[0].name,
        f"{used.steps} of {steps} steps" if steps else counted(used.steps, "step"),
        dollars(used.usd) + ("" if cost is None else f" of {dollars(cost)}"),
        *([f"{used.tokens:,} of {caps.max_tokens:,} tokens"] if caps.max_tokens else []),
        *([f"{counted(used.unmeasured, 'run')} unmeasured"] if used.unmeasured else []),
        took(used.seconds) + (f" of {took(time)}" if time else ""),
    ]


def question_details(detail: Detail) -> str:
    halt = detail.workflow.halt if detail.workflow else None
    return halt.details.strip() if halt and detail.item.state is State.NEEDS_DECISION else ""


def lines(run: WorkflowRun, item: WorkItem) -> list[GraphLine]:
    """A branch comes under its fan-out, and a nested workflow under the node that runs it."""
    return list(_lines(run.frames, _state_of_current(run, item), ""))


def _state_of_current(run: WorkflowRun, item: WorkItem) -> State | None:
    if run.halt:
        halts = {"done": None, "cancelled": State.CANCELLED, "question": State.NEEDS_DECISION}
        return halts.get(run.halt.kind, State.FAILED)
    return State.QUEUED if item.parked else item.state


def _lines(frames: tuple[Frame, ...], current: State | None, indent: str) -> Iterator[GraphLine]:
    frame, ended = frames[0], {it.node for it in frames[0].branches.values() if it.has_ended}
    at_work = {it.progress.at for it in frame.branches.values() if it.progress and not it.has_ended}
    in_branches = {name for name, node in frame.nodes.items() if node.only_in_branches}
    for name, node in frame.nodes.items():
        here = current if name == frame.at else None
        if node.leads_to and name not in in_branches:
            yield _line(frame, name, here, indent)
        for branch in node.branches:
            going = branch not in ended or len(node.branches) == 1
            if branch in in_branches and frame.nodes[branch].leads_to:
                going = branch in at_work
            state = State.RUNNING if going and here is State.RUNNING else None
            yield _line(frame, branch, state, indent + "  ")
        if name == frame.at and frames[1:]:
            yield from _lines(frames[1:], current, indent + "  ")


def _line(frame: Frame, name: str, current: State | None, indent: str) -> GraphLine:
    node = frame.nodes[name]
    so_far = {None: State.QUEUED, True: State.LANDED, False: State.FAILED}[node.ok]
    return GraphLine(
        indent=indent,
        state=current or so_far,
        name=name,
        kind=node.type + f" ×{node.visits}" * (node.visits > 1),
        leads_to=f"→ {', '.join(node.leads_to)}" * bool(node.leads_to),
        summary=node.summary,
        is_current=current is not None,
    )
