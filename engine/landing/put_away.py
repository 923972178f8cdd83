"""Ending a run: its worktree goes, and its branch stays only if it holds work that did not land."""

import logging
from contextlib import suppress
from functools import partial

from engine.gateways.git import GitError, origin
from engine.landing import bypass, guards
from engine.landing.branches import delete_if_held
from engine.landing.outcomes import LandBlocked, Landing
from engine.landing.own_commits import may_publish
from engine.landing.workspace import Workspace
from stores.errors import FoundryError
from stores.work_item import Disposition

_PUSH_SECONDS = 120

log = logging.getLogger(__name__)


async def put_away(space: Workspace, landing: Landing | None = None) -> Disposition:
    """Never raises for want of tidiness: by now the work is on trunk or on its branch."""
    once = space.step.journal.once
    return await once("put-away", Disposition, partial(_put_away, space, landing))


async def _put_away(space: Workspace, landing: Landing | None) -> Disposition:
    run = space.run
    landed = landing is not None and landing.blocked is None
    disposition = Disposition(task_branch=run.branch, worktree=str(run.worktree))
    if landing and landing.commit:
        disposition = disposition.but(landed_commit=landing.commit, pushed=landing.pushed)
    elif run.has_work and not landed:
        disposition = disposition.but(preservation_ref=run.branch)
    watch, keep_worktree = guards.watch_of(space), bool(run.unsaved)
    try:
        if disposition.preservation_ref:
            await space.repository.set_branch(run.branch, space.commit)
        if not disposition.landed_commit and not (landing and landing.awaited):
            alarm = await watch.check()
            keep_worktree |= bool(alarm and alarm.worktree == run.worktree and alarm.hides_files)
            if (alarm or disposition.preservation_ref) and (found := await guards.tripped(space)):
                disposition = disposition.but(withheld=found.note)
            if disposition.preservation_ref:
                disposition = await _share(space, landing, disposition)
        watch.end()
        if not keep_worktree:
            await space.worktree.remove()
        if not disposition.preservation_ref and await space.repository.branch_tip(run.branch):
            await space.repository.set_branch(run.branch, disposition.landed_commit or run.base)
            trunk = await space.trunk(fetch=False)
            cleanup = await delete_if_held(
                space.step, trunk, run.branch, landed=[run.item_id], on_origin=False
            )
            disposition = disposition.but(branch_cleanup=cleanup)
    except (FoundryError, OSError) as error:
        log.warning("Could not tidy up after %s: %s", run.item_id, error)
    if run.start is None and not run.worktree.exists():
        return Disposition()
    return disposition.but(worktree_removed=not run.worktree.exists())


async def _share(space: Workspace, landing: Landing | None, kept: Disposition) -> Disposition:
    """Push the preserved branch if it may be pushed, and note whether trunk has its work."""
    out_of_reach = landing and landing.blocked is LandBlocked.PUSH_FAILED
    trunk = await space.projects_trunk(fetch=space.run.base_is_fresh and not out_of_reach)
    kept = kept.but(bypassed=await bypass.work_on_trunk(space, trunk))
    if kept.withheld or not space.project.actions.push:
        return kept
    # A branch on top of the owner's unpushed commits would publish them too.
    run = space.run
    if await may_publish(space.step.store, space.project.name, trunk, run.base):
        with suppress(GitError):  # The local branch is what preserves it.
            await origin.push(
                trunk.repository, space.commit, run.branch, hooks=False, timeout=_PUSH_SECONDS
            )
    return kept
