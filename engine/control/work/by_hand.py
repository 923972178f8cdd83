"""Changing an item's work by hand, in a shell or an editor that the caller runs."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from engine.change.worktree.hand_edits import Joined, OwnersWorktree
from engine.change.worktree.replay import find_preserved
from engine.control.owner import require_owner
from engine.control.work.hand_rules import is_preserved, refusal, worktree_of_its_run
from engine.control.work.queue import row_of
from engine.gateways.git import origin
from stores.errors import InvalidInput, Refused
from stores.store import Store
from stores.work import items
from stores.work.items import WorkItem

__all__ = ["Joined", "Workplace", "join", "refusal", "snapshot", "work_in"]


@dataclass(frozen=True)
class Workplace:
    folder: Path
    joins: bool
    """False for the worktree of a run, in which the owner only looks over the agent's shoulder."""
    setup_command: str | None = None
    """The project's, which has not been run here."""

    def file(self, path: str) -> Path:
        """An agent chose the names in its change, and where its links lead."""
        found = (self.folder / path).resolve()
        if not found.is_relative_to(self.folder.resolve()) or ".git" in Path(path).parts:
            raise InvalidInput(f"{path} is not a file of this work.")
        return found


async def work_in(
    store: Store,
    item_id: str,
    visit: Callable[[Workplace], Awaitable[object]],
    *,
    editing: bool = False,
) -> Joined | None:
    """What `visit` changes joins the work. None if it was given the worktree of a run."""
    await require_owner(store)
    item = await _if_allowed(store, item_id, editing)
    if not is_preserved(item) and (folder := worktree_of_its_run(item)):
        await visit(Workplace(folder, joins=False))
        return None
    worktree = await OwnersWorktree.of(store, item)
    async with worktree.held(by_owner=True):
        await _if_allowed(store, item.id, editing)  # From here, a follow-up waits for the owner.
        await worktree.open(await _tip(worktree))
        await visit(Workplace(worktree.path, True, worktree.run.project.setup_command))
        return await worktree.join()


async def join(store: Store, item: WorkItem) -> None:
    """Whatever the owner has left in their worktree of it. Refused while they are at work there."""
    if worktree := await OwnersWorktree.find(store, item):
        async with worktree.held():
            await worktree.join()


async def snapshot(store: Store, item: WorkItem) -> str | None:
    """A commit of the work with all that the owner has done to it, if they have a worktree."""
    worktree = await OwnersWorktree.find(store, item)
    return await worktree.snapshot() if worktree else None


async def _if_allowed(store: Store, item_id: str, editing: bool) -> WorkItem:
    row = await store.db.read(lambda tx: row_of(tx, items.get(tx, item_id)))
    if why := refusal(row, editing=editing):
        raise Refused(why)
    return row.item


async def _tip(worktree: OwnersWorktree) -> str:
    repository, ref, item_id = worktree.repository, worktree.run.branch, worktree.run.item_id
    if (tip := await find_preserved(repository, ref, fetch=True)) is None:
        raise Refused(f"The work of {item_id} was on {ref}, which is gone.")
    if not (await repository.branch_tip(ref) or await origin.last_seen(repository, ref)):
        raise Refused(f"The work of {item_id} is at {ref}, which is no branch. Resume it first.")
    return tip
