"""Beginning and ending a revision. Between the two it is a change like any other.

The stages see the whole pull request as one commit on today's trunk. They work on a branch of their
own, since the owner may have the pull request's checked out.
"""

from functools import partial

from engine.change.following import answers
from engine.change.guards.hazards import watch_of
from engine.change.landing.outcomes import Landing
from engine.change.payloads import ExecutionCompleted, PullRequestOpened, PullRequestRevised
from engine.change.requests import Assignment, assignment_of
from engine.change.workspace import Workspace
from engine.change.worktree.cleanup import clean_up
from engine.core import Change, Outcome
from engine.work.lifecycle import record_disposition
from engine.work.polls import poll_now
from stores import events
from stores.database import Tx
from stores.text import one_line
from stores.work import pull_requests
from stores.work.change_policy import Approval, ChangePolicy, Stage
from stores.work.items import Disposition, LandBlocked, WorkItem
from stores.work.pull_requests import Followed, Revision, Unfinished
from stores.work.runs import Run

_BRANCH_SUFFIX = "-repair"
_UNCHANGED = "its agent changed nothing"


def begun(run: Run, revision: Revision, base: str, work: str) -> Run:
    order = revision.order
    return run.but(
        revision=revision,
        policy=_policy_for(revision),
        provider=(order and order.agent) or run.provider,
        branch=revision.pull_request.branch + _BRANCH_SUFFIX,
        base=base,
        base_is_fresh=True,
        continues=work,
        start=None,
        commit=work,
        commit_refusal=None,
        rebased=False,
        provided=(),
    )


def _policy_for(revision: Revision) -> ChangePolicy:
    """Whatever made the change, an agent's answer to other people's words is reviewed."""
    lands = revision.order is not None and revision.order.lands
    return revision.policy.but(
        needs_proof=False,
        retries=0,
        repairs=0 if lands else revision.policy.repairs,
        resolves_conflicts=not lands,
        after_green_gates=Stage.LAND if lands else Stage.REVIEW,
        reviews_repairs=False,
        after_red_gates=None,
        approval=Approval.GIVEN if lands else Approval.BY_PROJECT,
        ends_with_verdict=False,
    )


def assignment_for(tx: Tx, item: WorkItem, run: Run, note: str) -> Assignment | None:
    """None if the one that it has will do. Work that was not reviewed has had only a plan."""
    given = wanted = assignment_of(tx, item)
    if run.plan and run.policy and not run.policy.reviewed:
        wanted = wanted.but(prompt=run.plan)
    if note:
        wanted = wanted.but(guidance=(*given.guidance, note))
    return None if wanted == given else wanted


async def end_revision(space: Workspace, landing: Landing | None, why: str) -> Outcome:
    """However it went, the pull request is still open, and so its item goes back to waiting."""
    step, run, revision = space.step, space.run, space.run.revision
    assert revision is not None
    proposed, pushed = revision.pull_request, landing.head if landing else None
    unpushed = None if pushed else await _unpushed_work(space, revision)
    followed = await step.read(partial(pull_requests.get, url=proposed.url))
    accounts = await step.read(partial(_accounts, run=run, since=revision.after_attempt))
    replies = revision.replies | answers.replies_in(accounts, revision.faults)
    if landing and landing.blocked is LandBlocked.BRANCH_MOVED:
        followed, unpushed = followed.but(unfinished=None), None  # So it is begun again.
    else:
        why = _UNCHANGED if landing and landing.awaited else why
        followed = _after(followed, space, replies, pushed, unpushed, why)
    disposition = await _put_away(space, unpushed)
    if unpushed is None:
        space = await _level_with(space, pushed or revision.head)
    opened = await step.read(partial(_opening_of, item=step.item, url=proposed.url))
    summary = f"pushed {pushed[:12]} to #{proposed.number}" if pushed else f"not pushed: {why}"
    revised = PullRequestRevised(**dict(opened), commit=pushed, summary=one_line(summary))
    changes: list[Change] = [
        space.but(revision=None, policy=revision.policy).saved,
        record_disposition(step.item.id, disposition),
        partial(pull_requests.save, followed=followed),
        partial(poll_now, project=step.item.project),
    ]
    return Outcome(summary, [revised], followed.unfinished is None, changes)


def _after(
    followed: Followed,
    space: Workspace,
    replies: dict[str, str],
    pushed: str | None,
    unpushed: str | None,
    why: str,
) -> Followed:
    """A person's question may need only words. A check needs a push, and so does unpushed work."""
    revision = space.run.revision
    assert revision is not None
    done = [
        fault
        for fault in revision.faults
        if pushed or (not unpushed and fault.is_from_person and fault.key in replies)
    ]
    left = [fault for fault in revision.faults if fault not in done]
    unfinished = Unfinished(
        head=revision.head,
        keys=tuple(fault.key for fault in left),
        why=one_line(f"its repair is not pushed: {why}" if unpushed else why, 400),
        commit=unpushed,
        replies=replies,
    )
    said = answers.answers_to(done, replies, pushed, space.run.worktree)
    return followed.but(
        answered=(
            *followed.answered,
            *(it for it in done if it.is_from_person),
        ),
        unposted=(*followed.unposted, *said),
        unfinished=None if pushed or (done and not left) else unfinished,
    )


async def _unpushed_work(space: Workspace, revision: Revision) -> str | None:
    repository, run = space.repository, space.run
    published = (revision.level_tree, await repository.tree_of(revision.head))
    is_new = run.has_work and await repository.tree_of(space.commit) not in published
    return run.commit if is_new else None


async def _put_away(space: Workspace, unpushed: str | None) -> Disposition:
    """Unpushed work stays on the revision's branch, here and nowhere else."""
    if unpushed:
        await watch_of(space).check()  # Whatever its gates altered must not go unnoticed.
    awaited = Landing(
        blocked=LandBlocked.AWAITING_MERGE, pull_request=space.step.item.outcome.pull_request
    )
    cleared = await clean_up(space.but(commit=unpushed), awaited if unpushed else Landing())
    assert space.run.revision is not None
    branch = space.run.revision.pull_request.branch
    return space.step.item.outcome.but(
        preservation_ref=space.run.branch if unpushed else branch,
        worktree=cleared.worktree,
        worktree_removed=cleared.worktree_removed,
    )


async def _level_with(space: Workspace, head: str) -> Workspace:
    """The pull request is the run's work again. Its local branch follows, if that loses nothing."""
    assert space.run.revision is not None
    repository, branch = space.repository, space.run.revision.pull_request.branch
    tip, checked_out = await repository.branch_tip(branch), (await repository.checkouts()).values()
    if tip and branch not in checked_out and await repository.contains(head, tip):
        await repository.set_branch(branch, head)
    base = await repository.merge_base(space.run.base, head) or space.run.base
    return space.but(branch=branch, base=base, commit=head)


def _accounts(tx: Tx, run: Run, since: int) -> list[str]:
    executed = events.payloads_of(tx, ExecutionCompleted, run.item_id)
    made = run.attempts - since
    return [each.execution_output for each in executed[-made:]] if made else []


def _opening_of(tx: Tx, item: WorkItem, url: str) -> PullRequestOpened:
    opened = events.payloads_of(tx, PullRequestOpened, item.id)
    return next(each for each in opened if each.pull_request.url == url)
