"""What becomes of an item whose run has halted: it lands as a task would, or it is put away."""

from functools import partial

from engine.change.requests import Assignment
from engine.change.stages.execute import submit_for_review
from engine.core import Observer, Outcome, StepContext
from engine.formations.workflows import walk
from engine.formations.workflows.payloads import WorkflowHalted
from engine.landing.put_away import put_away
from engine.landing.workspace import Workspace
from engine.work.settlement import record_disposition, will_settle
from stores import workflow_runs
from stores.work_item import State
from stores.workflow_runs import WorkflowRun

_SETTLES = {"done": State.LANDED, "question": State.NEEDS_DECISION}


class HaltWorkflow(Observer[WorkflowHalted]):
    name = "Halt Workflow"
    sinks_on = (WorkflowHalted,)
    needs_item = True

    async def run(self, payload: WorkflowHalted, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        if payload.kind == "done" and space.run.has_work:
            run = await step.read(partial(workflow_runs.get, item_id=step.item.id))
            return await _submit(space, run)
        disposition = (await put_away(space)).but(options=payload.choices)
        state = _SETTLES.get(payload.kind, State.FAILED)
        changes = [
            record_disposition(step.item.id, disposition),
            will_settle(step, state, payload.reason),
        ]
        return Outcome(payload.reason, success=state is not State.FAILED, changes=changes)


async def _submit(space: Workspace, run: WorkflowRun) -> Outcome:
    workflow = walk.outermost(run)
    steps = [f"## Step {name}\n\n{asked.strip()}" for name, asked in run.asked.items()]
    heading = f"{space.step.item.objective}\n\nA workflow made this change, in these steps."
    assignment = Assignment(
        prompt="\n\n".join([heading, *steps]),
        agent_provider=space.run.provider,
        guidance=run.guidance,
    )
    return await submit_for_review(space, assignment, f"{workflow.name} reached done", run.account)
