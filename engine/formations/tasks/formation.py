"""A task's own blocks. An owner who lands or reverts is the reviewer; gates still apply."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from engine.agents.prompt import load_prompt
from engine.change.charter import CheckCharter
from engine.change.ending import ending_of, report_unfinished, report_verdict
from engine.change.guards.hazards import landed_by_owner
from engine.change.landing.supersession import (
    SupersessionCheck,
    examine,
    open_with_work,
    settle_superseded,
    with_earlier_tries,
)
from engine.change.listening import OnOwnChange
from engine.change.payloads import (
    CharterCheckCompleted,
    ExecutionCompleted,
    PlanCompleted,
    PreflightCompleted,
    PullRequestSettled,
    TaskReviewed,
    TaskRunCompleted,
    WorkSalvaged,
)
from engine.change.requests import REVIEWED, ChangeSubmitted, initiative_section
from engine.change.routing import ask, submit, submit_conflict
from engine.change.stages.prepare import ChooseBase, in_progress, prepare, take_up
from engine.change.verdict import Tag, Verdict
from engine.change.workspace import Workspace
from engine.change.worktree.committing import commit_message
from engine.change.worktree.replay import find_preserved
from engine.change.worktree.spent_refs import leftovers, put_away
from engine.core import Mutator, Observer, Outcome, StepContext
from engine.formations.formation import Formation
from engine.formations.tasks.best_of import choosing
from engine.formations.tasks.continuation import as_accepted
from engine.formations.tasks.payloads import (
    BY_OWNER,
    REQUESTS,
    TASK_KINDS,
    ExecutionRequested,
    LandingRequested,
    RevertRequested,
    TaskRunStarted,
    WorkTakenUp,
    request_of,
)
from engine.gateways.git import Conflict
from engine.work.admission import Ticket, WorkRoot
from engine.work.ledger import open_attempts
from stores import events
from stores.database import Tx
from stores.errors import FoundryError
from stores.events import Event, Payload
from stores.work.change_policy import ChangePolicy
from stores.work.items import Kind

_OBJECTIVE = load_prompt(__file__, "objective.md")


class PrepareOwnersChange(Mutator[LandingRequested | RevertRequested]):
    name = "Prepare Owner's Change"
    needs_item = True

    async def run(self, payload: LandingRequested | RevertRequested, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        repository, base = space.repository, space.run.base
        if isinstance(payload, LandingRequested):
            space = await take_up(space, payload.base_ref)
            tip = await find_preserved(repository, payload.base_ref, fetch=False)
            space = space.but(rebased=not await repository.contains(str(tip), base))
        else:
            space = await prepare(space, partial(_undo, payload))
        assignment = await step.read(partial(as_accepted, item=step.item))
        title = await repository.message_of(space.commit)
        space = space.but(provider=assignment.agent_provider or space.provider, title=title)
        return await _hand_in(space, [ChangeSubmitted(request=assignment)])

    def simulate(self, payload: LandingRequested | RevertRequested, step: StepContext) -> Outcome:
        ready = _ready(BY_OWNER, False, "trunk")
        return Outcome(ready.summary, [ready])


class TakeUpWork(Mutator[WorkTakenUp]):
    name = "Take Up Work"
    needs_item = True

    async def run(self, payload: WorkTakenUp, step: StepContext) -> Outcome:
        space = await take_up(await Workspace.of(step), payload.base_ref)
        work = space.run.conflict.work if space.run.conflict else space.commit
        space = space.but(title=await space.repository.message_of(work))
        return await _hand_in(space, account=payload.account)

    def simulate(self, payload: WorkTakenUp, step: StepContext) -> Outcome:
        ready = _ready(REVIEWED, False, "trunk")
        return Outcome(ready.summary, [ready])


async def _hand_in(space: Workspace, first: Sequence[Payload] = (), account: str = "") -> Outcome:
    """The work that the worktree holds, as this item's own commit."""
    repository, base = space.repository, space.run.base
    if conflict := space.run.conflict:
        done = submit_conflict(space.policy, conflict)
        return Outcome(done.summary, [*first, done], False, [space.saved, in_progress(space)])
    tree, commit = await repository.tree_of(space.commit), base
    if tree != await repository.tree_of(base):
        message = commit_message(await repository.message_of(space.commit), space.run.item_id)
        commit = await repository.record_commit(tree, base, message)
    space = space.but(commit=commit)
    ready = _ready(space.policy, space.run.has_work, space.run.target_in_words)
    ready = ready.but(execution_output=account)
    return Outcome(ready.summary, [*first, ready], True, [space.saved, in_progress(space)])


def _ready(policy: ChangePolicy, changed: bool, target: str) -> ExecutionCompleted:
    summary = f"applied to {target}" if changed else f"it changes nothing on {target}"
    return submit(policy, summary, changed)


async def _undo(request: RevertRequested, space: Workspace) -> str:
    repository, base = space.repository, space.run.base
    for landed in (request.commit, *reversed(request.earlier_commits)):
        commit = await repository.resolve(landed)
        if commit is None or not await repository.contains(base, commit):
            raise FoundryError(f"{landed[:12]} is no longer on trunk, so it cannot be reverted.")
        try:
            tree = await space.worktree.apply(commit, backwards=True)
        except Conflict as conflict:
            raise FoundryError(
                f"Reverting {commit[:12]} {conflict}. Resume this item to have an agent do it."
            ) from None
    return await repository.record_commit(tree, base, request.objective)


class SettleSupersededWork(Mutator[TaskRunCompleted]):
    """A landing settles the items it follows up, and any other whose work trunk now holds."""

    name = "Settle Superseded Work"
    needs_item = True

    def accepts(self, payload: TaskRunCompleted) -> bool:
        return payload.landed or payload.success

    async def run(self, payload: TaskRunCompleted, step: StepContext) -> Outcome:
        linked = await step.read(partial(open_attempts, item=step.item)) if payload.landed else []
        others = await step.read(partial(open_with_work, project=step.item.project))
        spent = (
            await step.read(partial(leftovers, landed_id=step.item.id)) if payload.landed else []
        )
        if not (linked or others or spent):
            return Outcome("nothing else is open")
        space = await Workspace.of(step)
        if space.run.onto:  # What that branch holds has not reached trunk.
            others = []
        trunk = await space.trunk(fetch=False)

        async def examine_all() -> list[SupersessionCheck]:
            commit, via = payload.preservation_ref, step.item.id
            found = [
                *(
                    SupersessionCheck(
                        item_id=it.id, trunk_commit=commit, explanation="followed up", via=via
                    )
                    for it in linked
                ),
                *[
                    await examine(trunk, it, allowed=it.id == landed_by_owner(step))
                    for it in others
                    if it not in linked
                ],
            ]
            return await step.read(partial(with_earlier_tries, examined=found))

        examined = await step.journal.once("examine", list[SupersessionCheck], examine_all)
        changes = await settle_superseded(step, space.project, trunk, examined)
        changes += await put_away(step, space.repository, spent)
        return Outcome(
            f"settled {sum(bool(one.trunk_commit) for one in examined)} of {len(examined)} open",
            changes=changes,
            output="\n".join(f"{one.item_id}: {one.explanation}" for one in examined),
        )

    def simulate(self, payload: TaskRunCompleted, step: StepContext) -> Outcome:
        return Outcome("would settle superseded work")


class DirectPrompt(OnOwnChange[PreflightCompleted]):
    """A task needs no assessment: its objective is the plan."""

    name = "Direct Prompt"
    policy = REVIEWED

    async def run(self, payload: PreflightCompleted, step: StepContext) -> Outcome:
        request = await step.read(lambda tx: request_of(tx, step.item))
        assert isinstance(request, ExecutionRequested), "no other request is given a charter check"
        started = TaskRunStarted(objective=step.item.objective)
        if step.item.taken_up and request.base_ref:
            return Outcome("the work is made", [started, WorkTakenUp(base_ref=request.base_ref)])
        if request.best_of and not step.dry_run:
            return choosing.begin(step, request, started)
        plan = _OBJECTIVE.render(request=request, initiative=initiative_section(request.initiative))
        asked = ask(REVIEWED, plan.strip()).but(feedback=request.feedback)
        return Outcome("the objective is the plan", [started, asked])


class QueueGivenPlan(Observer[PlanCompleted]):
    """A plan from outside has no run to belong to, so it becomes a task, gated and reviewed."""

    name = "Queue Given Plan"
    needs_root = True

    def accepts(self, payload: PlanCompleted) -> bool:
        return bool(payload.plan.strip())

    async def run(self, payload: PlanCompleted, step: StepContext) -> Outcome:
        return Outcome("queued as a task", [ExecutionRequested(prompt=payload.plan)])


class FinishProposedTask(OnOwnChange[PullRequestSettled]):
    name = "Finish Proposed Task"
    policy = REVIEWED

    async def run(self, payload: PullRequestSettled, step: StepContext) -> Outcome:
        space, landing = await Workspace.of(step), payload.landing
        verdict = await step.read(partial(_verdict_on_what_was_pushed, item_id=step.item.id))
        return report_verdict(space, verdict, ending_of(landing), landing, step.item.outcome)


def _verdict_on_what_was_pushed(tx: Tx, item_id: str) -> Verdict:
    """A revision that was turned down is no part of the pull request."""
    reviews = events.payloads_of(tx, TaskReviewed, item_id)
    passed = [each for each in reviews if each.verdict in (Tag.COMPLETE, Tag.REMAINDER)]
    return (passed or reviews)[-1].bare()


class ReportUnfinishedTask(Observer[WorkSalvaged | CharterCheckCompleted]):
    """A task that never reached a verdict still ends in `task_run_completed`."""

    name = "Report Unfinished Task"
    needs_item = True

    def accepts(self, payload: WorkSalvaged | CharterCheckCompleted) -> bool:
        if isinstance(payload, WorkSalvaged):
            return payload.kind in TASK_KINDS
        return payload.workflow == REVIEWED.workflow and not payload.success

    async def run(
        self, payload: WorkSalvaged | CharterCheckCompleted, step: StepContext
    ) -> Outcome:
        if isinstance(payload, WorkSalvaged):
            return report_unfinished(step, payload.detail, payload.code)
        return report_unfinished(step, payload.guidance)


def _ticket(root: Event) -> Ticket:
    if root.event_type != ExecutionRequested.EVENT:
        return Ticket(Kind.TASK, root.payload["objective"])
    asked = ExecutionRequested.model_validate(root.payload)
    ticket = Ticket(Kind.TASK, asked.prompt, agent=asked.first_agent)
    if asked.unit:
        return replace(ticket, objective=asked.unit.heading, origin=f"bucket {asked.onto}")
    if root.source is None or root.source.cycle is None:
        return ticket
    by = f" ({asked.operator_origin})" if asked.operator_origin else ""
    origin = f"campaign {asked.campaign} cycle {asked.campaign_cycle}{by}"
    return replace(ticket, kind=Kind.CAMPAIGN_CYCLE, origin=origin, campaign=asked.campaign)


TASKS = Formation(
    blocks=[
        ChooseBase.on(*REQUESTS),
        CheckCharter.on(ExecutionRequested),
        DirectPrompt(),
        QueueGivenPlan(),
        PrepareOwnersChange(),
        choosing.ChooseCandidate(),
        TakeUpWork(),
        FinishProposedTask(),
        ReportUnfinishedTask(),
        SettleSupersededWork(),
    ],
    span_openers=REQUESTS,
    work_roots={request: WorkRoot(_ticket, independent=True) for request in REQUESTS},
)
