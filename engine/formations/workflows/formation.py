"""Beginning a run, or taking it over from an earlier item, and landing or keeping its work."""

import asyncio
from functools import partial

from engine.change.requests import Assignment
from engine.change.stages.execute import submit_for_review
from engine.change.stages.prepare import ChooseBase, in_progress, prepare
from engine.change.workspace import Workspace
from engine.change.worktree.cleanup import clean_up
from engine.change.worktree.replay import ContinuationConflict, continue_from
from engine.core import Change, Mutator, Observer, Outcome, StepContext
from engine.formations.formation import Formation
from engine.formations.workflows import resuming, walk
from engine.formations.workflows.keeping import save_and_keep
from engine.formations.workflows.payloads import (
    Resumption,
    WorkflowHalted,
    WorkflowRequested,
    WorkflowResumed,
)
from engine.formations.workflows.stepping import RunNode, advanced
from engine.work import lifecycle, transitions
from engine.work.ledger import open_attempts
from engine.work.lifecycle import record_disposition, will_settle
from engine.work.providers import provider_for
from stores import times
from stores.database import Tx
from stores.errors import FoundryError
from stores.work import workflow_runs
from stores.work.items import State, WorkItem
from stores.work.workflow_runs import WorkflowRun

_SETTLES = {"done": State.LANDED, "question": State.NEEDS_DECISION, "cancelled": State.CANCELLED}


class BeginWorkflow(Mutator[WorkflowRequested]):
    name = "Begin Workflow"

    async def run(self, payload: WorkflowRequested, step: StepContext) -> Outcome:
        run, space = await _recorded_run(payload, step), await Workspace.of(step)
        provider = provider_for(space.project, step.store.agents.current(), payload.agent_provider)
        space, name = space.but(provider=provider), run.frames[0].name
        if payload.resumes is None:
            space = await prepare(space, None)
            return advanced(space, run, Outcome(name, changes=[in_progress(space)]))
        resumed = await step.journal.once(
            "resumed", WorkflowResumed, partial(_what_is_resumed, space, payload.resumes)
        )
        space = await _with_work_so_far(space, payload.resumes, payload.goal)
        changes: list[Change] = [
            in_progress(space),
            partial(_take_over, item=step.item, of=payload.resumes),
        ]
        return advanced(
            space, run, Outcome(f"{name}, from {run.position}", [resumed], True, changes)
        )

    def simulate(self, payload: WorkflowRequested, step: StepContext) -> Outcome:
        run = resuming.new_run(step.home, payload, step.item.id)
        return Outcome(f"would run {run.frame.name}")


async def _recorded_run(request: WorkflowRequested, step: StepContext) -> WorkflowRun:
    """One that was asked for by hand is on record already, as its files were then."""
    item_id = step.item.id
    if submitted := await step.read(partial(workflow_runs.find, item_id=item_id)):
        return submitted
    if request.resumes is None:
        return await asyncio.to_thread(resuming.new_run, step.home, request, item_id)
    earlier = await step.read(partial(resuming.earlier_run, resumption=request.resumes))
    return await asyncio.to_thread(resuming.resumed_run, step.home, earlier, request, item_id)


async def _what_is_resumed(space: Workspace, resumption: Resumption) -> WorkflowResumed:
    # Going back leaves the earlier branch alone, since it holds work that this item will not.
    branch = None if resumption.back_to else resumption.base_ref
    tip = await space.repository.branch_tip(branch) if branch else None
    return WorkflowResumed(item_id=resumption.item_id, branch=branch, commit=tip)


async def _with_work_so_far(space: Workspace, resumption: Resumption, new_goal: str) -> Workspace:
    ref = space.run.continues
    if ref is None:
        return await prepare(space, None)
    try:
        space = await prepare(space, partial(continue_from, ref))
    except ContinuationConflict:
        if mark := resumption.back_to:
            cause = f"The work as it was at {mark.node} conflicts with trunk"
            raise FoundryError(f"{cause}. Go back to an earlier node.") from None
        raise FoundryError(
            f"The work so far, on {ref}, conflicts with trunk. Rebase that branch, then resume."
        ) from None
    if not new_goal:
        space = space.but(title=await space.repository.message_of(space.commit))
    # Saved again, so that the commit names this item even if no later node edits.
    space = await save_and_keep(space)
    await space.restore(space.commit)
    return space


def _take_over(tx: Tx, item: WorkItem, of: Resumption) -> None:
    """A run has one open item at a time, or an old question could be answered twice."""
    close = partial(transitions.withdraw, reason=f"continued as {item.id}", now=times.now())
    still_open = [earlier.id for earlier in open_attempts(tx, item)]
    for item_id in {*still_open} if of.fork else {of.item_id, *still_open}:
        _amend(tx, item_id, continued_by=item.id, options=())
    for item_id in still_open:
        lifecycle.change(tx, item_id, close)


def _amend(tx: Tx, item_id: str, **facts: object) -> None:
    lifecycle.change(tx, item_id, lambda it: it.but(disposition=it.outcome.but(**facts)))


class RetireEarlierBranch(Observer[WorkflowResumed]):
    """A step of its own, so that the work is on record in its new place before the old one goes."""

    name = "Retire Earlier Branch"
    needs_item = True

    def accepts(self, payload: WorkflowResumed) -> bool:
        return payload.commit is not None

    async def run(self, payload: WorkflowResumed, step: StepContext) -> Outcome:
        repository, branch = (await Workspace.of(step)).repository, str(payload.branch)
        tip = await repository.branch_tip(branch)
        if tip not in (None, payload.commit) or branch in (await repository.checkouts()).values():
            return Outcome(f"kept {branch}, which you are using")
        if tip:
            await repository.delete_branch(branch, tip)
        gone = partial(_amend, item_id=payload.item_id, preservation_ref=None, task_branch=None)
        return Outcome(f"deleted {branch}", changes=[gone])


class HaltWorkflow(Observer[WorkflowHalted]):
    name = "Halt Workflow"
    needs_item = True

    async def run(self, payload: WorkflowHalted, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        if payload.kind == "done" and space.run.has_work:
            run = await step.read(partial(workflow_runs.get, item_id=step.item.id))
            return await _submit(space, run)
        disposition = (await clean_up(space)).but(options=payload.choices)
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


WORKFLOWS = Formation(
    blocks=[
        ChooseBase.on(WorkflowRequested),
        BeginWorkflow(),
        RetireEarlierBranch(),
        RunNode(),
        HaltWorkflow(),
    ],
    requests=[WorkflowRequested],
)
