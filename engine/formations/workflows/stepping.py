"""One step for each node that a run reaches."""

import asyncio
from dataclasses import replace
from datetime import datetime
from functools import partial

from engine.change.guards.hazards import watch_of
from engine.change.stages.execute import irreparable
from engine.change.workspace import Workspace
from engine.core import Observer, Outcome, StepContext
from engine.formations.workflows import rewinding, walk
from engine.formations.workflows.keeping import save_and_keep
from engine.formations.workflows.language.definition import FanOut, Human, Nested, Node
from engine.formations.workflows.language.templates import fill, render
from engine.formations.workflows.nodes.fan_out import run_fan_out
from engine.formations.workflows.nodes.performing import perform
from engine.formations.workflows.nodes.visit import NodeFailed, NodeResult, OutOfBudget, Visit
from engine.formations.workflows.nodes.wait import StillWaiting, stop_watching
from engine.formations.workflows.payloads import NodeCompleted, NodeReached, WorkflowHalted
from engine.gateways.crash_points import crash_point, crash_scope
from stores import times
from stores.errors import FoundryError, StoreError
from stores.text import one_line
from stores.work import workflow_checkpoints, workflow_runs
from stores.work.workflow_runs import Halt, WorkflowRun


def advanced(space: Workspace, run: WorkflowRun, so_far: Outcome) -> Outcome:
    run = walk.advance(run.but(saved=space.commit), space.step.item.project)
    changes = [*so_far.changes]
    if not run.halt and (arrived := rewinding.arrival(run, space.run.base)):
        mark, checkpoint = arrived
        run = run.but(checkpoint=mark)
        changes.append(partial(workflow_checkpoints.save, mark=mark, checkpoint=checkpoint))
    if run.halt:
        what_next: NodeReached | WorkflowHalted = WorkflowHalted(
            node=run.position, **dict(run.halt)
        )
    else:
        what_next = NodeReached(
            node=run.position, type=walk.node_of(run).type, checkpoint=run.checkpoint
        )
    # With no commit on record, a stop saves the worktree as it then stands.
    space = space.but(
        commit=None if not run.halt and walk.keeps_unfinished_edits(run) else space.commit
    )
    return replace(
        so_far,
        emits=[*so_far.emits, what_next],
        changes=[*changes, space.saved, partial(workflow_runs.save, run=run)],
    )


class RunNode(Observer[NodeReached]):
    """No dry run gets this far."""

    name = "Run Node"
    needs_item = True

    async def run(self, payload: NodeReached, step: StepContext) -> Outcome:
        run = await _as_recorded(step)
        node = await asyncio.to_thread(walk.node_of, run)  # The first look parses the file.
        space = (await Workspace.of(step)).but(commit=run.saved)
        scope = walk.scope(run, step.item.project)
        visit = Visit(space, run, run.frame.at, scope, walk.will_edit(run))
        with crash_scope(visit.path):
            if isinstance(node, Human | Nested):
                outcome = _turn_aside(visit, node)
            else:
                outcome = await _work(visit, node)
            crash_point("node: ended")
        return outcome


def _turn_aside(visit: Visit, node: Human | Nested) -> Outcome:
    """Their outputs come later: with the answer, or when the nested workflow ends."""
    run = visit.run
    try:
        if isinstance(node, Human):
            question, details = (render(it, visit.scope) for it in (node.question, node.details))
            halt = Halt(kind="question", reason=question, choices=node.choices, details=details)
            run, summary = run.but(halt=halt), "asks you"
        else:
            path = walk.file_at(run, run.frame.path).calls[node.workflow]
            run = walk.descend(walk.counted_step(run), path, fill(node.vars, visit.scope))
            summary = f"begins {run.frame.name}"
    except FoundryError as error:
        return _failed(visit.space, run, error)
    return advanced(visit.space, run, Outcome(f"{visit.path}: {summary}"))


async def _work(visit: Visit, node: Node) -> Outcome:
    step = visit.step
    began = await step.journal.once("began", datetime, _now)
    await watch_of(visit.space).begin(visit.space.run.item_id)
    result: NodeResult | FoundryError
    try:
        result = await (
            run_fan_out(visit, node) if isinstance(node, FanOut) else perform(visit, node)
        )
    except StillWaiting:
        await stop_watching(visit)
        raise
    except StoreError:
        raise
    except FoundryError as error:
        result = error
    failed = isinstance(result, FoundryError)
    keeps = walk.keeps_unfinished_edits(visit.run) if failed else visit.edits
    space = await save_and_keep(visit.space) if keeps else visit.space
    if visit.edits and (harm := await irreparable(space)):
        result = NodeFailed(harm)
    elif walk.outermost(visit.run).worktree:  # Otherwise nothing lands, so nothing need go.
        await space.restore(space.commit)
    run = await _as_recorded(step)
    seconds = run.used.seconds + max(0, (times.now() - began).total_seconds())
    run = run.but(used=run.used.but(seconds=round(seconds, 3)))
    if isinstance(result, FoundryError):
        return _failed(space, run, result)
    run = walk.counted_step(result.applied_to(run, visit))
    summary = one_line(result.summary)
    done = NodeCompleted(node=visit.path, success=bool(result.output["ok"]), summary=summary)
    so_far = Outcome(
        f"{visit.path}: {summary}", [done], done.success, result.changes, output=result.log
    )
    return advanced(space, walk.finish(run, result.output, summary), so_far)


def _failed(space: Workspace, run: WorkflowRun, error: FoundryError) -> Outcome:
    halt = walk.out_of_budget if isinstance(error, OutOfBudget) else walk.fail
    return advanced(space, halt(run, error), Outcome(f"{run.position}: {error}", success=False))


async def _as_recorded(step: StepContext) -> WorkflowRun:
    return await step.read(lambda tx: workflow_runs.priced(tx, workflow_runs.get(tx, step.item.id)))


async def _now() -> datetime:
    return times.now()
