"""Finding the hooks that the owner's own commit or push would run, to run them in a worktree.

A relative `core.hooksPath` names a folder of each working tree. The worktree's will not do: it
lacks the ignored files that a tool such as husky generates, and the agent may have changed it. Nor
will the owner's, since a hook that finds the project from `$0` would act on their files. So the
hooks run from a copy beside the worktree's folder: the owner's files, with trunk's laid over them.
"""

import asyncio
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from engine.gateways.git.commands import Git
from engine.gateways.git.config import shared_git_dir
from stores.disk.files import delete_tree

_COPY = ".foundry-hooks"
_HUSKY_STUBS = "_"
_NAMES_HOOKS = r"^(core\.hookspath$|hook\.)"


@dataclass(frozen=True)
class Hooks:
    folder: Path
    copy: Path | None = None

    def discard(self) -> None:
        if self.copy:
            delete_tree(self.copy)


async def may_exist(owner: Git) -> bool:
    """False if no setting names a hook or a folder of them, and git's own folder has none."""
    if await owner.read_or_none("config", "--get-regexp", _NAMES_HOOKS) is not None:
        return True
    return any(it.suffix != ".sample" for it in shared_git_dir(owner.directory).glob("hooks/*"))


async def prepare(owner: Git, worktree: Git, trunk: str) -> Hooks:
    named = Path(await owner.read("rev-parse", "--git-path", "hooks"))
    checkout = owner.directory.resolve()
    theirs = (checkout / named).resolve()
    if named.is_absolute() or not theirs.is_relative_to(checkout):
        return Hooks(checkout / named)
    inside = theirs.relative_to(checkout)
    whole = inside.parent if inside.name == _HUSKY_STUBS else inside  # They call `../<hook>`.
    copy = worktree.directory.resolve() / whole.parent / _COPY
    if ".git" in inside.parts or not whole.name or not _can_make(copy):
        return Hooks(theirs)
    hooks = Hooks(copy / inside.relative_to(whole), copy)

    def copy_files() -> None:
        delete_tree(copy)
        if (checkout / whole).is_dir():
            shutil.copytree(checkout / whole, copy, symlinks=True)
        copy.mkdir(parents=True, exist_ok=True)
        if whole != inside and not theirs.exists() and (worktree.directory / inside).is_dir():
            shutil.copytree(worktree.directory / inside, hooks.folder)  # Setup installed husky.

    await asyncio.to_thread(copy_files)
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        untracked, _, _ = await owner.ask("read-tree", f"{trunk}:{whole}", env=env)
        if not untracked:
            await worktree.read("checkout-index", "--all", "--force", f"--prefix={copy}/", env=env)
    (copy / ".gitignore").unlink(missing_ok=True)
    (copy / ".gitignore").write_text("*\n")
    for hook in hooks.folder.glob("*"):  # The change may have removed the script behind a link.
        if hook.is_symlink() and not os.access(hook, os.X_OK):
            hook.unlink()
            hook.symlink_to(theirs / hook.name)
    return hooks


def _can_make(folder: Path) -> bool:
    return not any(it.is_symlink() or it.is_file() for it in folder.parents)
