"""The refs that a finished piece of work no longer needs.

A superseded branch moves from `refs/heads/NAME` to `refs/NAME`. That takes it out of `git branch`,
and git still finds it by the same name, so an item's `preservation_ref` stays true. A copy on the
remote is left alone, since others may have built on it.
"""

import logging
from collections.abc import Iterable
from functools import partial

from engine.change.workspace import BRANCH_PREFIX
from engine.core import Change, StepContext
from engine.gateways.git import GitError, Repository
from engine.work import lifecycle
from stores.database import Tx
from stores.work import items, runs
from stores.work.items import BranchCleanup, Disposition, Section, State, WorkItem
from stores.work.runs import ATTEMPT_REFS, Run

log = logging.getLogger(__name__)


async def archive_branch(step: StepContext, repository: Repository, item_id: str) -> Run | None:
    """Only a branch that is just as Foundry left it. Returns its run, if it is now archived."""
    run = await step.read(partial(runs.find, item_id=item_id))
    if run is None or not run.has_work:
        return None
    branch, archived = f"refs/heads/{run.branch}", f"refs/{run.branch}"
    try:
        if await _is_untouched(repository, run):
            move = f"update {archived} {run.commit}\ndelete {branch} {run.commit}\n"
            await repository.git.write("update-ref", "--stdin", stdin=move)
        return run if await repository.resolve(archived) else None
    except GitError as error:
        log.warning("Could not archive %s: %s", run.branch, error)
        return None


def with_archived(disposition: Disposition, run: Run | None) -> Disposition:
    if run is None:
        return disposition
    reference = f"refs/heads/{run.branch}"
    moved = BranchCleanup(reference=reference, commit=run.commit, remote=False, deleted=True)
    remote = (each for each in disposition.branch_cleanup if each.remote)
    return disposition.but(branch_cleanup=(moved, *remote), archived_as=f"refs/{run.branch}")


async def _is_untouched(repository: Repository, run: Run) -> bool:
    return (
        run.branch.startswith(BRANCH_PREFIX)
        and await repository.branch_tip(run.branch) == run.commit
        and run.branch not in (await repository.checkouts()).values()
    )


def leftovers(tx: Tx, landed_id: str) -> list[WorkItem]:
    """The items of a piece whose refs may go now that this one of them has landed."""

    def holds_refs(item: WorkItem) -> bool:
        run = runs.find(tx, item.id)
        return bool(run and (run.attempt_commits or _was_cut_short(item)))

    piece = items.in_piece(tx, landed_id)
    return [it for it in piece if it.state.section is Section.SETTLED and holds_refs(it)]


async def put_away(
    step: StepContext, repository: Repository, finished: Iterable[WorkItem]
) -> list[Change]:
    changes: list[Change] = []
    for item in finished:
        await drop_attempts(repository, [item.id])
        if _was_cut_short(item) and (run := await archive_branch(step, repository, item.id)):
            changes.append(partial(_record, run=run))
    return changes


def _was_cut_short(item: WorkItem) -> bool:
    """Whoever closes an item is promised that its branch stays."""
    closed = item.operator_action is not None and item.operator_action.command == "close"
    return item.state is State.CANCELLED and bool(item.outcome.preservation_ref) and not closed


def _record(tx: Tx, run: Run) -> None:
    lifecycle.change(tx, run.item_id, lambda it: it.but(disposition=with_archived(it.outcome, run)))


async def attempt_refs(repository: Repository) -> dict[str, list[str]]:
    """By the id of their item."""
    found: dict[str, list[str]] = {}
    for name in await repository.refs(ATTEMPT_REFS):
        found.setdefault(name.partition("/")[0], []).append(ATTEMPT_REFS + name)
    return found


async def drop_attempts(repository: Repository, item_ids: Iterable[str]) -> None:
    """Never raises for want of tidiness. `foundry gc` removes whatever is missed."""
    try:
        kept = await attempt_refs(repository)
        if spent := [ref for id_ in item_ids for ref in kept.get(id_, ())]:
            script = "".join(f"delete {ref}\n" for ref in spent)
            await repository.git.write("update-ref", "--stdin", stdin=script)
    except GitError as error:
        log.warning("Could not remove the refs of earlier attempts: %s", error)
