"""Moving through the graph. Pure: each function takes a run and returns it further on.

Like any cap, a budget stops new work and never ends a node.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from engine.formations.workflows.language import branches
from engine.formations.workflows.language.checks import unknown
from engine.formations.workflows.language.definition import (
    CANCEL,
    DONE,
    FAIL,
    Edge,
    FanOut,
    Gates,
    Node,
    Router,
    Tool,
    Workflow,
)
from engine.formations.workflows.language.reading import read
from engine.formations.workflows.language.templates import TemplateFault, evaluate
from stores.errors import InvalidInput
from stores.formats import limits
from stores.record import Json
from stores.text import dollars, one_line
from stores.work.workflow_runs import (
    Frame,
    Halt,
    NodeRecord,
    Used,
    WorkflowBudget,
    WorkflowFile,
    WorkflowRun,
)


class _Cap(NamedTuple):
    key: str
    measure: str
    """The field of `Used` that counts towards it."""
    used: float
    limit: float

    def __str__(self) -> str:
        show = {"usd": dollars, "seconds": "{:.0f}s".format}.get(self.measure, str)
        return f"{self.key}, {show(self.used)} of {show(self.limit)} used"


_MEASURES = {
    "max_cost_usd": "usd",
    "max_tokens": "tokens",
    "max_duration": "seconds",
    "max_steps": "steps",
}


def _caps(run: WorkflowRun) -> Iterator[_Cap]:
    """A nested workflow answers to its own budget, and to each one around it."""
    for frame in run.frames:
        used = run.used.since(frame.began)
        for key, limit in run.budget_of(frame).to_json().items():
            yield _Cap(key, _MEASURES[key], getattr(used, _MEASURES[key]), limit)


def exhausted(run: WorkflowRun, workflow: Workflow, node: Node) -> str | None:
    """The cap that keeps a node from starting. One that costs nothing needs no money."""
    parts = [
        node,
        *branches.nodes_in(workflow, node.members if isinstance(node, FanOut) else ()).values(),
    ]
    spends = any(part.asks_a_model for part in parts)
    needs = {
        "usd": spends,
        "tokens": spends,
        "seconds": spends or any(isinstance(part, Tool | Gates) for part in parts),
        "steps": True,
    }
    return next((str(c) for c in _caps(run) if needs[c.measure] and c.used >= c.limit), None)


def stops_an_agent(run: WorkflowRun) -> str | None:
    """The cap that keeps a node which has begun from starting a further agent."""
    return next((str(c) for c in _caps(run) if c.measure != "steps" and c.used >= c.limit), None)


def cannot_fund(run: WorkflowRun, lap: Used) -> str | None:
    """The cap that another lap like the last would overrun."""
    for cap in _caps(run):
        price = getattr(lap, cap.measure)
        if price and round(cap.used + price, 9) > cap.limit:
            return str(cap)
    return None


def file_at(run: WorkflowRun, path: Path) -> WorkflowFile:
    return next(file for file in run.files if file.path == path)


def workflow_at(run: WorkflowRun, path: Path) -> Workflow:
    return read(path, file_at(run, path).text).workflow


def current(run: WorkflowRun) -> Workflow:
    return workflow_at(run, run.frame.path)


def outermost(run: WorkflowRun) -> Workflow:
    return workflow_at(run, run.files[0].path)


def node_of(run: WorkflowRun) -> Node:
    return current(run).nodes[run.frame.at]


def will_edit(run: WorkflowRun) -> bool:
    workflow, node = current(run), node_of(run)
    if isinstance(node, FanOut):
        edits = bool(branches.editors(workflow, node))
    else:
        edits = node.will_edit(as_branch=False)
    return workflow.worktree and edits


def keeps_unfinished_edits(run: WorkflowRun) -> bool:
    """Whether the run's worktree is saved as it stands if this node fails or is stopped."""
    node = node_of(run)
    elsewhere = isinstance(node, FanOut) and branches.apart(current(run), node)
    return will_edit(run) and not node.LITTERS and not elsewhere


def scope(run: WorkflowRun, project: str) -> Json:
    """All that a template can see."""
    return {
        "vars": current(run).vars | run.frame.given,
        "outputs": run.frame.outputs,
        "run": {"id": run.item_ids[0], "project": project, "workflow": run.frame.name},
        **(run.frame.of_branch or {}),
    }


def begin(
    item_id: str, files: tuple[WorkflowFile, ...], given: Json, caps: WorkflowBudget
) -> WorkflowRun:
    run = WorkflowRun(item_id=item_id, files=files, frames=(), caps=caps)
    return descend(run, files[0].path, given)


def descend(run: WorkflowRun, path: Path, given: Json) -> WorkflowRun:
    """To the start of a file. Raises InvalidInput if the variables do not suit it."""
    workflow = workflow_at(run, path)
    frame = Frame(
        path=path,
        name=workflow.name,
        budget=workflow.budget,
        given=bind(workflow, given),
        nodes=outline(workflow),
        at=workflow.start,
        began=run.used,
        entered={workflow.start: run.used},
    )
    return run.but(frames=(*run.frames, frame))


def outline(workflow: Workflow) -> dict[str, NodeRecord]:
    walked = branches.main_line(workflow)
    return {
        name: NodeRecord(
            type=node.type,
            only_in_branches=name not in walked,
            leads_to=tuple(dict.fromkeys(edge.to for edge in workflow.edges_from(name))),
            branches=tuple(branches.nodes_in(workflow, node.members))
            if isinstance(node, FanOut)
            else (),
        )
        for name, node in workflow.nodes.items()
    }


def counted_step(run: WorkflowRun) -> WorkflowRun:
    return run.but(used=run.used.but(steps=run.used.steps + 1))


def noted(run: WorkflowRun, name: str, ok: bool, summary: str) -> WorkflowRun:
    before = run.frame.nodes[name]
    after = before.but(visits=before.visits + 1, ok=ok, summary=one_line(summary, 200))
    return run.here(nodes=run.frame.nodes | {name: after})


def finish(run: WorkflowRun, output: Json, summary: str) -> WorkflowRun:
    at = run.frame.at
    run = noted(run, at, bool(output["ok"]), summary)
    return run.but(waits={}).here(
        outputs=run.frame.outputs | {at: output}, finished=True, branches={}
    )


def fail(run: WorkflowRun, cause: object) -> WorkflowRun:
    return run.but(halt=Halt(kind="failed", reason=f"{run.position}: {cause}"))


def out_of_budget(run: WorkflowRun, cap: object) -> WorkflowRun:
    return run.but(halt=Halt(kind="budget", reason=f"out of budget at {run.position}: {cap}"))


def advance(run: WorkflowRun, project: str) -> WorkflowRun:
    """To the next node that is to run, or to a halt."""
    run = follow_edges(run, project)
    if not run.halt and (cap := exhausted(run, current(run), node_of(run))):
        return out_of_budget(run, cap)
    return run


def follow_edges(run: WorkflowRun, project: str) -> WorkflowRun:
    try:
        while run.frame.finished and not run.halt:
            run = _leave(run, project)
    except TemplateFault as fault:
        return fail(run, f"no edge could be chosen: {fault}")
    return run


def open_routes(run: WorkflowRun, name: str) -> list[Edge]:
    """The edges from a node that have not been taken their `max` times."""
    taken, edges = run.frame.taken.get(name, {}), current(run).edges_from(name)
    return [it for n, it in enumerate(edges) if not it.max or taken.get(n, 0) < it.max]


def _leave(run: WorkflowRun, project: str) -> WorkflowRun:
    frame, names = run.frame, scope(run, project)
    taken, worn_out = frame.taken.get(frame.at, {}), ""
    unfunded: tuple[int, str] | None = None
    node = node_of(run)
    route = frame.outputs[frame.at].get("route") if isinstance(node, Router) else None
    for number, edge in enumerate(current(run).edges_from(frame.at)):
        if route not in (None, edge.to):
            continue
        if edge.when and not evaluate(edge.when, names):
            continue
        if edge.max and taken.get(number, 0) >= edge.max:
            worn_out = f", having gone to {edge.to} its `max` of {edge.max} times"
            continue
        last_lap = frame.entered.get(edge.to) if edge.max else None
        if last_lap and (cap := cannot_fund(run, run.used.since(last_lap))):
            unfunded = unfunded or (number, f"another go at {edge.to} would pass {cap}")
            continue
        if frame.of_branch is not None and edge.to in (DONE, FAIL):
            return run.but(halt=Halt(kind="done", reason=edge.to))
        if edge.to == CANCEL and CANCEL in current(run).ends:
            return _cancelled(run)
        if edge.to != FAIL:
            return _take(run, number)
        if len(run.frames) > 1:
            return _ascend(run, ok=False)
        if unfunded:
            return out_of_budget(run, unfunded[1])
        return _dead_end(run, f"{frame.nodes[frame.at].summary}; that leads to fail{worn_out}")
    # A loop with no other way out goes on for as long as the budget does.
    return _take(run, unfunded[0]) if unfunded else _dead_end(run, f"no edge matches{worn_out}")


def _take(run: WorkflowRun, number: int) -> WorkflowRun:
    frame = run.frame
    to, taken = current(run).edges_from(frame.at)[number].to, frame.taken.get(frame.at, {})
    if to == DONE and len(run.frames) > 1:
        return _ascend(run, ok=True)
    if to == DONE:
        return run.but(halt=Halt(kind="done", reason=f"{frame.name} reached done"))
    return run.here(
        at=to,
        finished=False,
        came_from=frame.at,
        taken=frame.taken | {frame.at: taken | {number: taken.get(number, 0) + 1}},
        entered=frame.entered | {to: run.used},
    )


def _ascend(run: WorkflowRun, ok: bool) -> WorkflowRun:
    inner, summary = run.frame, f"{run.frame.name} reached {DONE if ok else FAIL}"
    return finish(run.but(frames=run.frames[:-1]), {"ok": ok, "outputs": inner.outputs}, summary)


def _cancelled(run: WorkflowRun) -> WorkflowRun:
    """The whole run, from however deep. Resuming it runs the node again."""
    reason = f"{run.position}: {run.frame.nodes[run.frame.at].summary}"
    return run.here(finished=False).but(halt=Halt(kind="cancelled", reason=reason))


def _dead_end(run: WorkflowRun, cause: str) -> WorkflowRun:
    """Left so that resuming runs the node again, with its loops to spend afresh."""
    return fail(run.here(finished=False, taken=run.frame.taken | {run.frame.at: {}}), cause)


_KINDS = (
    (bool, "true or false"),
    (int | float, "a number"),
    (list, 'a JSON list, such as ["a", "b"]'),
    (dict, "a JSON object"),
)


def bind(workflow: Workflow, given: Json) -> Json:
    """The given values, each of its default's kind. Raises InvalidInput if any is amiss."""
    for name in given.keys() - workflow.vars.keys():
        raise InvalidInput(f"{workflow.name}: {unknown('variable', name, workflow.vars)}")
    values = {key: _like(workflow.vars[key], key, given[key]) for key in given}
    for name, default in workflow.vars.items():
        if default is None and name not in given:
            raise InvalidInput(f"{workflow.name} needs a value for '{name}': --var {name}=...")
    return values


def _like(default: object, name: str, value: object) -> object:
    """Text stays text, unless the default is of another kind."""
    kind = _kind(default)
    if kind and isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = limits.load_json(value.lower() if isinstance(default, bool) else value)
    if kind and _kind(value) != kind:
        raise InvalidInput(f"The variable '{name}' should be {kind}.")
    return value


def _kind(value: object) -> str | None:
    return next((words for kind, words in _KINDS if isinstance(value, kind)), None)
