"""Leaving in a worktree only what the gates may see: the commit, and what was provided for it."""

import asyncio
import shutil
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from engine.change.workspace import SCRATCH, Workspace
from engine.gateways.git import Worktree
from engine.gateways.git.status import is_within
from engine.gateways.manifest import strays
from stores.disk.files import delete_tree

_COPIES = "copies"


async def remember_what_was_provided(worktree: Worktree, copied: Collection[str]) -> None:
    """The `copy` files as setup left them, and the folders that were made for later use."""
    untracked = await _untracked(worktree)

    def remember() -> None:
        for path in copied:
            if (worktree.path / path).is_file():
                _copy(worktree.path / path, worktree.git.kept / _COPIES / path)
        empty = tuple(path for path in untracked if _holds_no_file(worktree.path / path))
        folders = (it for path in empty for it in (worktree.path / path).glob("**"))
        names = tuple(str(folder.relative_to(worktree.path)) for folder in folders)
        worktree.git.keep(worktree.git.notes.but(empty_folders=names))

    await asyncio.to_thread(remember)


async def show_only(space: Workspace, parent: str) -> None:
    """The worktree must hold a commit on `parent`, as far as `git status` can tell."""
    worktree, root = space.worktree, space.run.worktree
    await worktree.check_out_afresh(since=parent)
    worktree.travel_notes.swept()
    untracked = await _untracked(worktree)
    scratch = [path for path in untracked if is_within(path, [SCRATCH])]
    scratch = [path for path in scratch if not is_within(path, space.run.provided)]

    def tidy() -> None:
        worktree.set_aside(scratch)
        for path in list(strays(root, untracked, set(space.run.provided))):
            delete_tree(root / path)
        copies = worktree.git.kept / _COPIES
        for copy in filter(Path.is_file, copies.rglob("*")):
            path = str(copy.relative_to(copies))
            if is_within(path, space.run.provided) and is_reachable(root, path):
                _copy(copy, root / path)
        for path in worktree.git.notes.empty_folders:
            if is_reachable(root, f"{path}/file"):
                (root / path).mkdir(parents=True, exist_ok=True)

    await asyncio.to_thread(tidy)


async def _untracked(worktree: Worktree) -> list[str]:
    """Ignored or not. A folder with nothing tracked in it is one entry."""
    found = await worktree.git.read_list("ls-files", "-z", "--others", "--directory")
    return [entry.rstrip("/") for entry in found]


def _holds_no_file(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink() and all(map(_holds_no_file, path.iterdir()))


def is_reachable(root: Path, path: str) -> bool:
    """The change may have put a file or a link where one of its folders was."""
    folders = (root / parent for parent in PurePosixPath(path).parents[:-1])
    return not any(folder.is_symlink() or folder.is_file() for folder in folders)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    delete_tree(target)
    shutil.copy2(source, target)
