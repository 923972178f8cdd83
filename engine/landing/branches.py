"""Deleting a branch of Foundry's, only on fresh proof that trunk holds its work."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from functools import partial

from engine.core import StepContext
from engine.gateways.git import GitError, Repository, origin
from engine.landing.trunk import Trunk
from engine.landing.workspace import live_runs
from stores import items
from stores.database import Tx
from stores.text import one_line
from stores.work_item import BranchCleanup, State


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
