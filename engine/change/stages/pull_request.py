"""Waiting for what `landing: pr` has proposed to be merged, and revising it meanwhile."""

from dataclasses import replace
from functools import partial

from engine.change.ending import ending_of, landing_events
from engine.change.following import answers
from engine.change.following.looking import Lookout, Standing
from engine.change.following.revision import assignment_for, begun, end_revision
from engine.change.following.rules import Revise, feedback_of
from engine.change.landing.outcomes import Landing
from engine.change.landing.pull_request import clean_up_merged, result_of
from engine.change.payloads import (
    PullRequestOpened,
    PullRequestRevised,
    PullRequestRevisionRequested,
    PullRequestSettled,
)
from engine.change.requests import ChangeSubmitted
from engine.change.routing import send_back, submit
from engine.change.stages.prepare import for_an_agent, take_up
from engine.change.workspace import Workspace
from engine.core import Change, Mutator, Outcome, StepContext, Wait
from engine.work import lifecycle
from engine.work.lifecycle import record_disposition, will_settle
from engine.work.recall import unsettled_with
from stores.database import Tx
from stores.errors import FoundryError, StoreError
from stores.events import Payload
from stores.work import pull_requests
from stores.work.items import Disposition, LandBlocked, PullRequest, WorkItem
from stores.work.pull_requests import Revision


class AwaitPullRequest(Mutator[PullRequestOpened | PullRequestRevised]):
    """A merge can take days, so whatever else its item has to do comes first. A poll wakes it."""

    name = "Await Pull Request"
    needs_item = True
    runs_last = True

    async def run(self, payload: PullRequestOpened, step: StepContext) -> Outcome | Wait:
        space, proposed = await Workspace.of(step), payload.pull_request
        lookout = Lookout(space.project, space.repository, space.run, proposed)
        followed = await step.read(partial(pull_requests.get, url=proposed.url))
        standing = await _with_answers_posted(lookout, Standing(proposed, followed))
        try:
            if result := await result_of(space, proposed):
                return await _settled(space, payload, result)
            if not standing.unreadable:
                standing = await lookout.standing(standing.followed)
            if isinstance(standing.move, Revise):
                return await _revision_asked_for(space, lookout, standing, standing.move)
        except FoundryError as error:
            standing = replace(standing, unreadable=str(error))
        return Wait(standing.reason, changes=[partial(standing.note, item_id=step.item.id)])

    def simulate(self, payload: PullRequestOpened, step: StepContext) -> Outcome:
        return Outcome("would wait for the merge")


async def _with_answers_posted(lookout: Lookout, standing: Standing) -> Standing:
    followed = standing.followed
    try:
        if followed.unposted:
            await answers.post(lookout.forge, standing.pull_request, followed.unposted)
    except FoundryError as error:
        return replace(standing, unreadable=str(error))
    return replace(standing, followed=followed.but(unposted=()))


async def _settled(space: Workspace, opened: PullRequestOpened, result: Landing) -> Outcome:
    step, proposed = space.step, opened.pull_request
    tidy = partial(clean_up_merged, space, result.pull_request or proposed, result)
    disposition = await step.journal.once("clear-up", Disposition, tidy)
    summary, merged = result.describe(space.run.project.branch), result.commit is not None
    settled = PullRequestSettled(
        workflow=opened.workflow, pull_request=proposed, merged=merged, landing=result
    )
    landings = [*(disposition.but(landed_commit=each) for each in result.earlier), disposition]
    changes: list[Change] = [
        *(record_disposition(step.item.id, each) for each in landings),
        will_settle(step, ending_of(result).state, summary),
        partial(_needs_no_attention, item_id=step.item.id),
        partial(pull_requests.forget, url=proposed.url),
    ]
    events = [*await _landing_events(space, opened, result), settled]
    return Outcome(summary, events, merged, changes)


async def _revision_asked_for(
    space: Workspace, lookout: Lookout, standing: Standing, move: Revise
) -> Outcome:
    """All that needs the forge is done here, where an outage only means more waiting."""
    step, followed, left = space.step, standing.followed, move.resumes
    trunk = replace(await space.trunk(fetch=True), origin_leads=True)
    if trunk.unreachable:
        raise FoundryError(trunk.unreachable)
    revision = Revision(
        pull_request=standing.pull_request,
        head=left.head if left else move.head,
        faults=await lookout.with_logs(standing, move.faults),
        earlier=followed.answered,
        order=followed.order,
        after_attempt=space.run.attempts,
        policy=move.policy,
        replies=left.replies if left else {},
    )
    run = begun(space.run, revision, await trunk.newest(), (left and left.commit) or revision.head)
    note = followed.order.note if followed.order else ""
    assignment = await step.read(partial(assignment_for, item=step.item, run=space.run, note=note))
    requested = PullRequestRevisionRequested(
        workflow=move.policy.workflow,
        pull_request=standing.pull_request,
        summary=feedback_of(move.faults).summary,
    )
    changes: list[Change] = [
        replace(space, run=run).saved,
        partial(pull_requests.save, followed=followed.but(order=None)),
        partial(_needs_no_attention, item_id=step.item.id),
    ]
    assigned = [ChangeSubmitted(request=assignment)] if assignment else []
    return Outcome(requested.summary, [*assigned, requested], changes=changes)


def _needs_no_attention(tx: Tx, item_id: str) -> None:
    lifecycle.change(tx, item_id, lambda item: item.but(attention=None))


class TakeUpPullRequest(Mutator[PullRequestRevisionRequested]):
    """Makes a worktree of the pull request as it now stands, with whatever people have pushed."""

    name = "Take Up Pull Request"
    needs_item = True

    async def run(self, payload: PullRequestRevisionRequested, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        revision, work = space.run.revision, space.commit
        assert revision is not None
        lands = revision.order is not None and revision.order.lands
        try:
            fresh = space.but(commit=None)
            space = await (take_up(fresh, work) if lands else for_an_agent(fresh))
        except StoreError:
            raise
        except FoundryError as error:
            return await end_revision(space, None, str(error))
        repository, start = space.repository, space.commit
        if not space.run.conflict:
            level = await repository.tree_of(start) if work == revision.head else None
            space = space.but(commit=start, revision=revision.but(level_tree=level))
        space = space.but(title=await repository.message_of(start))
        opened = step.item.outcome.but(worktree=str(space.run.worktree), worktree_removed=None)
        if lands:
            done = submit(space.policy, "its repair is applied to trunk")
            going_on = Outcome(done.summary, [done], changes=[space.saved])
        else:
            going_on = await send_back(space, feedback_of(revision.faults))
        return replace(
            going_on, changes=[*going_on.changes, record_disposition(step.item.id, opened)]
        )

    def simulate(self, payload: PullRequestRevisionRequested, step: StepContext) -> Outcome:
        return Outcome("would take up the pull request")


async def _landing_events(
    space: Workspace, opened: PullRequestOpened, result: Landing
) -> list[Payload]:
    """What the change would have announced by landing directly."""
    if result.commit is None or space.policy.ends_with_verdict:
        return []
    message = await space.repository.message_of(result.commit)
    return landing_events(space, result, opened.cve, message)


def awaits_merge(item: WorkItem) -> bool:
    return item.outcome.land_blocked == LandBlocked.AWAITING_MERGE


def awaiting_merge(tx: Tx, besides: WorkItem) -> dict[str, PullRequest]:
    """The project's open pull requests, by the workflow that made them."""
    return {
        opened.workflow: opened.pull_request
        for item, opened in unsettled_with(tx, PullRequestOpened, besides)
        if awaits_merge(item)
    }
