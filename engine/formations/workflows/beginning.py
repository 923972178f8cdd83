"""Giving a run its worktree, and taking it over from the item that last carried it."""

import asyncio
from functools import partial

from engine.change.stages.prepare import in_progress, prepare
from engine.core import Change, Mutator, Observer, Outcome, StepContext
from engine.formations.workflows import resuming
from engine.formations.workflows.onward import onward
from engine.formations.workflows.payloads import Resumption, WorkflowRequested, WorkflowResumed
from engine.landing.capture import save_work
from engine.landing.replay import ContinuationConflict, continue_from
from engine.landing.workspace import Workspace
from engine.work import lifecycle, transitions
from engine.work.ledger import open_attempts
from engine.work.providers import provider_for
from stores import times, workflow_runs
from stores.database import Tx
from stores.errors import FoundryError
from stores.work_item import WorkItem
from stores.workflow_runs import WorkflowRun


class BeginWorkflow(Mutator[WorkflowRequested]):
    name = "Begin Workflow"
    sinks_on = (WorkflowRequested,)
    needs_item = True

    async def run(self, payload: WorkflowRequested, step: StepContext) -> Outcome:
        run, space = await _standing(payload, step), await Workspace.of(step)
        provider = provider_for(space.project, step.store.agents.current(), payload.agent_provider)
        space, name = space.but(provider=provider), run.frames[0].name
        if payload.resumes is None:
            space = await prepare(space, None)
            return onward(space, run, Outcome(name, changes=[in_progress(space)]))
        resumed = await step.journal.once(
            "resumed", WorkflowResumed, partial(_what_is_resumed, space, payload.resumes)
        )
        space = await _with_work_so_far(space)
        changes: list[Change] = [
            in_progress(space),
            partial(_take_over, item=step.item, of=resumed.item_id),
        ]
        return onward(space, run, Outcome(f"{name}, from {run.position}", [resumed], True, changes))

    def simulate(self, payload: WorkflowRequested, step: StepContext) -> Outcome:
        run = resuming.afresh(step.home, payload, step.item.id)
        return Outcome(f"would run {run.frame.name}")


async def _standing(request: WorkflowRequested, step: StepContext) -> WorkflowRun:
    """One that was asked for by hand is on record already, as its files were then."""
    item_id = step.item.id
    if submitted := await step.read(partial(workflow_runs.find, item_id=item_id)):
        return submitted
    if request.resumes is None:
        return await asyncio.to_thread(resuming.afresh, step.home, request, item_id)
    earlier = await step.read(partial(resuming.earlier_run, item_id=request.resumes.item_id))
    return await asyncio.to_thread(resuming.taken_up, step.home, earlier, request, item_id)


async def _what_is_resumed(space: Workspace, resumption: Resumption) -> WorkflowResumed:
    branch = resumption.base_ref
    tip = await space.repository.branch_tip(branch) if branch else None
    return WorkflowResumed(item_id=resumption.item_id, branch=branch, commit=tip)


async def _with_work_so_far(space: Workspace) -> Workspace:
    ref = space.run.continues
    if ref is None:
        return await prepare(space, None)
    try:
        space = await prepare(space, partial(continue_from, ref))
    except ContinuationConflict:
        raise FoundryError(
            f"The work so far, on {ref}, conflicts with trunk. Rebase that branch, then resume."
        ) from None
    # Saved again, so that the commit names this item even if no later node edits.
    space = await save_work(space.but(title=await space.repository.message_of(space.commit)))
    await space.restore(space.commit)
    return space


def _take_over(tx: Tx, item: WorkItem, of: str) -> None:
    """A run has one open item at a time, or an old question could be answered twice."""
    close = partial(transitions.withdraw, reason=f"continued as {item.id}", now=times.now())
    still_open = [earlier.id for earlier in open_attempts(tx, item)]
    for item_id in {of, *still_open}:
        _amend(tx, item_id, continued_by=item.id, options=())
    for item_id in still_open:
        lifecycle.change(tx, item_id, close)


def _amend(tx: Tx, item_id: str, **facts: object) -> None:
    lifecycle.change(tx, item_id, lambda it: it.but(disposition=it.outcome.but(**facts)))


class RetireEarlierBranch(Observer[WorkflowResumed]):
    """A step of its own, so that the work is on record in its new place before the old one goes."""

    name = "Retire Earlier Branch"
    sinks_on = (WorkflowResumed,)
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
