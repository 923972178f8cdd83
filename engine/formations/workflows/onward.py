"""What a step commits once it has moved a run on."""

from dataclasses import replace
from functools import partial

from engine.core import Outcome
from engine.formations.workflows import walk
from engine.formations.workflows.payloads import NodeReached, WorkflowHalted
from engine.landing.workspace import Workspace
from stores import workflow_runs
from stores.workflow_runs import WorkflowRun


def onward(space: Workspace, run: WorkflowRun, so_far: Outcome) -> Outcome:
    run = walk.advance(run.but(saved=space.commit), space.step.item.project)
    if run.halt:
        what_next: NodeReached | WorkflowHalted = WorkflowHalted(
            node=run.position, **dict(run.halt)
        )
    else:
        what_next = NodeReached(node=run.position, type=walk.node_of(run).type)
    # With no commit on record, a stop saves the worktree as it then stands.
    space = space.but(commit=None if not run.halt and walk.will_edit(run) else space.commit)
    return replace(
        so_far,
        emits=[*so_far.emits, what_next],
        changes=[*so_far.changes, space.saved, partial(workflow_runs.save, run=run)],
    )
