"""The worktree in which the owner changes preserved work by hand.

It has the work's branch checked out, so the owner's commits are on that branch at once. What they
leave uncommitted is committed when they leave, and again by whatever next takes the work up, so
nothing depends on their leaving in good order. The folder stays until the work has moved on, since
an editor with a window of its own may still be saving there.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from engine.change.workspace import repository_of, worktrees_of
from engine.change.worktree.lease import is_in_use
from engine.change.worktree.saving import stage_changes
from engine.gateways.git import GitError, Repository, Worktree
from engine.work import lifecycle
from stores.database import Tx
from stores.disk import locks
from stores.errors import FoundryError, Refused
from stores.home import Home
from stores.store import Store
from stores.text import storable
from stores.work import items, runs
from stores.work.items import Section, State, WorkItem
from stores.work.runs import Run

_SUFFIX = "-by-hand"
_HALF_DONE = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
}
_MOST_PATHS = 50


class BeingEdited(Refused):
    pass


@dataclass(frozen=True)
class Joined:
    changed: tuple[str, ...]
    """The files that differ from the work as the agent left it."""
    unsaved: tuple[str, ...]
    """Nested repositories with changes that no commit here can hold."""


def folders(home: Home, item_id: str = "*") -> dict[Path, str]:
    """Each with the id of its item."""
    found = home.worktrees.resolve().glob(f"*/{item_id}{_SUFFIX}")
    return {path: path.name.removesuffix(_SUFFIX) for path in found}


@dataclass(frozen=True)
class OwnersWorktree:
    store: Store
    repository: Repository
    run: Run
    """The item's, but for its worktree."""

    @classmethod
    async def of(cls, store: Store, item: WorkItem) -> "OwnersWorktree":
        """Nothing is created yet."""
        run = await store.db.read(partial(runs.find, item_id=item.id))
        branch = str(item.outcome.preservation_ref)
        if run is None:  # It was imported.
            project = store.registry.current().get(item.project)
            run = Run(item_id=item.id, project=project, base="", branch=branch, worktree=Path())
        new = worktrees_of(store.home, run.project) / f"{item.id}{_SUFFIX}"
        run = run.but(branch=branch, worktree=next(iter(folders(store.home, item.id)), new))
        return cls(store, await repository_of(store, run), run)

    @classmethod
    async def find(cls, store: Store, item: WorkItem) -> "OwnersWorktree | None":
        return await cls.of(store, item) if folders(store.home, item.id) else None

    @property
    def path(self) -> Path:
        return self.run.worktree

    @asynccontextmanager
    async def held(self, *, by_owner: bool = False) -> AsyncIterator[None]:
        """Foundry's own short turns are waited for. Raises BeingEdited during the owner's."""
        path = self.store.home.locks / f"{self.path.name}.lock"
        while (lock := await locks.take_lock(path, timeout=0.1)) is None:
            if locks.holder(path):
                raise BeingEdited(
                    f"A shell or an editor is open on the work of {self.run.item_id}."
                    " Leave that first."
                )
        with lock:
            if by_owner:
                lock.sign()
            yield

    async def open(self, tip: str) -> None:
        """One that is there already stays just as the owner left it."""
        if self._is_whole:
            return
        for path, branch in (await self.repository.checkouts()).items():
            if branch == self.run.branch and path != self.path:
                raise Refused(
                    f"{branch} is checked out in {path}. What you commit there joins the work."
                )
        self._being_made.touch()
        await self._worktree.create(tip, self.run.branch)
        self._being_made.unlink()

    async def snapshot(self) -> str | None:
        """A commit of the files as they stand, if they are of this work. No branch moves."""
        with suppress(FoundryError):
            return (await self._commit())[0] if self._is_whole else None
        return None

    async def join(self) -> Joined:
        """Put all that the owner has done on the work's branch. The caller holds the worktree."""
        if not self._is_whole:
            return Joined((), ())
        branch, git = self.run.branch, self._worktree.git
        before = await self.repository.branch_tip(branch)
        commit, unsaved = await self._commit()
        if commit != before:
            await git.write("update-ref", f"refs/heads/{branch}", commit, before or "")
        await git.write("symbolic-ref", "HEAD", f"refs/heads/{branch}")
        with suppress(GitError):  # A git of the owner's may hold the index.
            await self._worktree.unstage_all()
        original = self.run.commit or before or commit
        changed = tuple(map(storable, await self.repository.changed_paths(original, commit)))

        def note(item: WorkItem) -> WorkItem:
            return item.but(disposition=item.outcome.but(edited_by_hand=changed[:_MOST_PATHS]))

        if changed or self.run.commit:
            await self.store.db.transaction(lambda tx: lifecycle.change(tx, self.run.item_id, note))
        return Joined(changed, unsaved)

    async def put_away(self) -> None:
        """The folder goes only if its branch now has everything, and nothing runs in it."""
        async with self.held():
            joined = await self.join()
            if not joined.unsaved and not await asyncio.to_thread(is_in_use, self.path):
                await self._worktree.remove()

    @property
    def _worktree(self) -> Worktree:
        return Worktree(self.repository, self.path)

    @property
    def _being_made(self) -> Path:
        return self.store.home.locks / f"{self.path.name}.being-made"

    @property
    def _is_whole(self) -> bool:
        """A checkout that a kill cut short would read as the owner's deleting files."""
        return self.path.is_dir() and not self._being_made.exists()

    async def _commit(self) -> tuple[str, tuple[str, ...]]:
        repository, head = self.repository, await self._head()
        async with Worktree.stand_in(repository, self.path, head) as view:
            await view.index.take_back(keep_tracking=True)
            found = await view.differences()
            tree = await stage_changes(view, self.run, found, against=head)
        unsaved = tuple(storable(each.path) for each in found if each.nested)
        if tree == await repository.tree_of(head):
            return head, unsaved
        return await repository.record_commit(tree, head, "Changes made by hand"), unsaved

    async def _head(self) -> str:
        """Refuses where the files are not this work with the owner's changes to it."""
        worktree, branch = self._worktree, self.run.branch
        if not worktree.git.admin.is_dir():  # The repository has moved.
            await self.repository.git.write("worktree", "repair", str(self.path))
        mend = f"`foundry queue shell {self.run.item_id[:11]}`"
        for name, operation in _HALF_DONE.items():
            if (worktree.git.admin / name).exists():
                raise Refused(
                    f"A {operation} is half done in your worktree of {self.run.item_id}."
                    f" Finish it or abort it in {mend}."
                )
        head, tip = await worktree.head(), await self.repository.branch_tip(branch)
        if tip and not await self.repository.contains(head, tip):
            raise Refused(
                f"Your worktree of {self.run.item_id} has left {branch}. Switch back in {mend}."
            )
        return head


async def hand_over(store: Store, branch: str) -> None:
    """Before the work on a branch is taken up. Raises BeingEdited."""
    if folders(store.home):
        for item in await store.db.read(partial(items.with_branch, branch=branch)):
            if worktree := await OwnersWorktree.find(store, item):
                await worktree.put_away()


async def put_away_spent(store: Store) -> None:
    """Those whose work has landed, been closed or been followed up."""
    for path, item_id in folders(store.home).items():
        item = await store.db.read(partial(_if_moved_on, item_id=item_id))
        if item and not await asyncio.to_thread(is_in_use, path):
            with suppress(FoundryError):  # It stays as it is, and `queue reconcile` lists it.
                await (await OwnersWorktree.of(store, item)).put_away()


def _if_moved_on(tx: Tx, item_id: str) -> WorkItem | None:
    """An id that this home does not know may be another home's."""
    if (item := items.find(tx, item_id)) is None:
        return None
    closed = item.operator_action is not None and item.operator_action.command == "close"
    awaits = item.state.section is Section.OPEN or (item.state is State.CANCELLED and not closed)
    return None if awaits and items.lead_of(items.in_piece(tx, item.id)).id == item.id else item
