"""An item's change."""

from pathlib import Path

from engine.control.queue import detail
from engine.gateways.git import Repository, Worktree
from engine.landing.replay import find_preserved
from engine.landing.unpreserved import is_unpreserved, work_of
from engine.landing.workspace import SCRATCH, repository_of
from stores.errors import Refused
from stores.store import Store
from stores.work_item import State, WorkItem


async def write_diff(store: Store, item_id: str, target: Path) -> None:
    """To a file, since it can be any size. It is empty if the item has changed nothing."""
    found = await detail(store, item_id)
    run, outcome = found.run, found.item.outcome
    target.write_bytes(b"")
    if run is None:
        await _write_imported(store, found.item, target)
        return
    repository = await repository_of(store, run)
    is_done = found.item.state is not State.RUNNING and not outcome.preservation_ref
    if outcome.landed_commit and is_done and not outcome.superseded:
        await repository.write_changes(outcome.landings, target)
    elif is_unpreserved(found.item):
        work = await work_of(repository, run.but(title=found.item.objective))
        await repository.write_diff(run.base, work.commit or run.base, target)
    elif run.start and run.commit is None and run.worktree.exists():
        leave_out = [SCRATCH, *run.provided]
        await Worktree(repository, run.worktree).write_live_diff(run.base, leave_out, target)
    elif run.commit:
        ref = outcome.preservation_ref  # The owner may have added to the branch since.
        tip = ref and await find_preserved(repository, ref, fetch=False)
        await repository.write_diff(run.base, tip or run.commit, target)


async def _write_imported(store: Store, item: WorkItem, target: Path) -> None:
    """It has no run on record, and may have work all the same."""
    outcome = item.outcome
    if not (work := outcome.landed_commit or outcome.preservation_ref):
        return
    project = store.registry.current().get(item.project)
    repository = await Repository.of(store.home, project)
    if not (tip := await find_preserved(repository, work, fetch=False)):
        raise Refused(f"The work of {item.id} is at {work}, which {project.path} does not have.")
    if outcome.landed_commit:
        await repository.write_changes(outcome.landings, target)
    else:
        fork = await repository.merge_base(f"refs/heads/{project.branch}", tip)
        await repository.write_diff(fork or tip, tip, target)
