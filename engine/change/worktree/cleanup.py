"""Ending a run: its worktree goes, and its branch stays only if it holds work that did not land.

A branch is deleted only on fresh proof that trunk holds its work.
"""

import logging
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial

from engine.agents.conversations import forget_conversations
from engine.change.guards import bypass, hazards
from engine.change.landing.outcomes import Landing
from engine.change.landing.own_commits import may_publish
from engine.change.landing.trunk import Trunk
from engine.change.workspace import Workspace, live_runs, side_worktrees
from engine.change.worktree.lease import lease_held
from engine.core import StepContext
from engine.gateways.git import GitError, Repository, Worktree, origin
from stores.database import Tx
from stores.errors import FoundryError
from stores.text import one_line
from stores.work import items
from stores.work.items import BranchCleanup, Disposition, LandBlocked, State

_PUSH_SECONDS = 120

log = logging.getLogger(__name__)


def claimants(tx: Tx, branch: str) -> set[str]:
    """The items, in any project, whose unlanded work is on a branch of this name."""
    settled = {item.id for item in items.with_branch(tx, branch) if item.state is not State.LANDED}
    return settled | {run.item_id for run in live_runs(tx) if run.branch == branch}


async def delete_if_held(
    step: StepContext, trunk: Trunk, branch: str, *, landed: Collection[str], on_origin: bool
) -> tuple[BranchCleanup, ...]:
    """`landed` names the items that are about to be settled, and so no longer need it."""
    repository = trunk.repository
    others = await step.read(partial(claimants, branch=branch)) - set(landed)

    async def attempt(
        tip: str, remote: bool, delete: Callable[[str, str], Awaitable[None]]
    ) -> BranchCleanup:
        error = f"still needed by {', '.join(sorted(others))}" if others else None
        try:
            error = error or await _why_keep(repository, trunk, branch, tip, remote)
            if error is None:
                await delete(branch, tip)
        except GitError as failure:
            error = one_line(failure.output)
        reference = f"refs/heads/{branch}"
        return BranchCleanup(
            reference=reference, commit=tip, remote=remote, deleted=error is None, error=error
        )

    results = []
    if tip := await repository.branch_tip(branch):
        results.append(await attempt(tip, False, repository.delete_branch))
    if on_origin and (tip := await origin.last_seen(repository, branch)):
        results.append(await attempt(tip, True, partial(origin.delete, repository)))
    return tuple(results)


async def _why_keep(
    repository: Repository, trunk: Trunk, branch: str, tip: str, remote: bool
) -> str | None:
    if branch == trunk.branch:
        return "it is trunk"
    if branch in (await repository.checkouts()).values():
        return "it is checked out"
    # The copy on origin may be the only one that others can reach, so it needs origin's trunk.
    holder, explanation = await (replace(trunk, local=None) if remote else trunk).prove_holds(tip)
    return None if holder else explanation


async def clean_up(space: Workspace, landing: Landing | None = None) -> Disposition:
    """Never raises for want of tidiness: by now the work is on trunk or on its branch."""
    once = space.step.journal.once
    return await once("put-away", Disposition, partial(_clean_up, space.located(), landing))


async def _clean_up(space: Workspace, landing: Landing | None) -> Disposition:
    run = space.run
    landed = landing is not None and landing.blocked is None
    disposition = Disposition(task_branch=run.branch, worktree=str(run.worktree))
    if landing and landing.commit:
        disposition = disposition.but(landed_commit=landing.commit, pushed=landing.pushed)
    elif run.has_work and not landed:
        disposition = disposition.but(preservation_ref=run.branch)
    watch, keep_worktree = hazards.watch_of(space), bool(run.unsaved)
    try:
        if disposition.preservation_ref:
            await space.repository.set_branch(run.branch, space.commit)
        if not disposition.landed_commit and not (landing and landing.awaited):
            alarm = await watch.check()
            keep_worktree |= bool(alarm and run.item_id in alarm.suspects and alarm.hides_files)
            if (alarm or disposition.preservation_ref) and (found := await hazards.tripped(space)):
                disposition = disposition.but(withheld=found.note)
            if disposition.preservation_ref:
                disposition = await _share(space, landing, disposition)
        watch.end()
        for path in side_worktrees(run):
            await Worktree(space.repository, path).remove()
        if not keep_worktree:
            await lease_held(space).give_back(space)
        tip = not disposition.preservation_ref and await space.repository.branch_tip(run.branch)
        if tip:
            if tip != (held := disposition.landed_commit or run.base):
                await space.repository.set_branch(run.branch, held)
            trunk = await space.trunk(fetch=False)
            cleanup = await delete_if_held(
                space.step, trunk, run.branch, landed=[run.item_id], on_origin=False
            )
            disposition = disposition.but(branch_cleanup=cleanup)
    except (FoundryError, OSError) as error:
        log.warning("Could not tidy up after %s: %s", run.item_id, error)
    await forget_conversations(space.step)
    removed = not space.located().run.worktree.exists()
    if run.start is None and removed:
        return Disposition()
    return disposition.but(worktree_removed=removed)


async def _share(space: Workspace, landing: Landing | None, kept: Disposition) -> Disposition:
    """Push the preserved branch if it may be pushed, and note whether trunk has its work."""
    out_of_reach = landing and landing.blocked is LandBlocked.PUSH_FAILED
    trunk = await space.projects_trunk(fetch=space.run.base_is_fresh and not out_of_reach)
    kept = kept.but(bypassed=await bypass.work_on_trunk(space, trunk))
    if kept.withheld or not space.project.actions.push or space.step.item.candidate_of:
        return kept
    # A branch on top of the owner's unpushed commits would publish them too.
    run = space.run
    if await may_publish(space.step.store, space.project.name, trunk, run.base):
        with suppress(GitError):  # The local branch is what preserves it.
            await origin.push(
                trunk.repository, space.commit, run.branch, hooks=False, timeout=_PUSH_SECONDS
            )
    return kept
