"""Marking each arrival at a node, and going back to one. Pure."""

from collections.abc import Sequence

from engine.formations.workflows import walk
from engine.formations.workflows.language import branches
from engine.formations.workflows.language.checks import unknown
from engine.formations.workflows.language.definition import FanOut, Workflow
from stores.errors import InvalidInput
from stores.text import counted
from stores.work.workflow_checkpoints import Checkpoint
from stores.work.workflow_runs import Mark, Used, WorkflowFile, WorkflowRun


def arrival(run: WorkflowRun, base: str) -> tuple[Mark, Checkpoint] | None:
    """None if it is only having another try, so that a rewind undoes what every try left."""
    mark, last = Mark(item_id=run.item_id, step=run.used.steps, node=run.position), run.checkpoint
    if last and last.item_id in run.item_ids and (last.step, last.node) == (mark.step, mark.node):
        return None
    return mark, Checkpoint(
        follows=last,
        frames=run.frames,
        saved=None if run.saved == base else run.saved,
        asked=run.asked,
        account=run.account,
        guidance=run.guidance,
    )


def gone_back(run: WorkflowRun, to: Checkpoint, *, afresh: bool) -> WorkflowRun:
    """What has been used stays used, unless the run begins `afresh` as a fork does."""
    used = Used() if afresh else run.used
    # The laps that it remembers would be priced with all that has been undone since.
    frames = [it.but(began=used, entered={it.at: used}) for it in to.frames]
    frames[0] = frames[0].but(began=Used(), given=run.frames[0].given)
    return run.but(
        frames=tuple(frames),
        used=used,
        saved=to.saved,
        asked=to.asked,
        account=to.account,
        guidance=to.guidance,
        checkpoint=to.follows,
        waits={},
        halt=None,
    )


def visit_to(run: WorkflowRun, past: Sequence[Mark], node: str, visit: int | None) -> Mark:
    """The latest, unless `visit` counts one from the first."""
    visits = [mark for mark in past if mark.node == node]
    if not visits:
        reached = dict.fromkeys(mark.node for mark in past)
        for fan_out in branches.owners(walk.outermost(run)).get(node, ()):
            raise InvalidInput(f"'{node}' runs in a branch. Go back to its fan_out, '{fan_out}'.")
        if node in walk.outermost(run).nodes:
            raise InvalidInput(f"The run has not reached '{node}'. It has: {', '.join(reached)}.")
        raise InvalidInput(f"Cannot go back to an {unknown('node', node, reached)}")
    if visit is not None and not 1 <= visit <= len(visits):
        raise InvalidInput(f"The run has reached '{node}' {counted(len(visits), 'time')}.")
    return visits[-1 if visit is None else visit - 1]


def is_edited(run: WorkflowRun, at: Checkpoint, now: tuple[WorkflowFile, ...]) -> bool:
    """Whether the files now differ from the run's in that node, its branches or their edges."""
    frame = at.frames[-1]
    if not all(any(it.path == frame.path for it in files) for files in (run.files, now)):
        return True
    was, new = (walk.workflow_at(run.but(files=it), frame.path) for it in (run.files, now))
    return _parts_of(was, frame.at) != _parts_of(new, frame.at)


def _parts_of(workflow: Workflow, name: str) -> list[object]:
    node = workflow.nodes.get(name)
    inside = branches.nodes_in(workflow, node.members) if isinstance(node, FanOut) else {}
    return [(dict(workflow.nodes.get(it) or {}), workflow.edges_from(it)) for it in (name, *inside)]
