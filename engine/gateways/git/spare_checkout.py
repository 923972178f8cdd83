"""The checked-out files of a worktree that is gone, kept so that the next need not write them.

Only files that nothing has touched since git wrote them are kept, as their change times show,
together with the index of that moment. Nothing else of the worktree survives: the next one gets a
new git folder, and git writes whatever is missing or differs.
"""

import asyncio
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from engine.gateways.git.commands import GitError
from engine.gateways.git.status import ATTRIBUTES
from engine.gateways.git.worktree import Worktree
from stores.disk.files import delete_tree
from stores.text import digest


class SpareCheckout:
    def __init__(self, folder: Path) -> None:
        self._files = folder / "files"
        self._index = folder / "index"
        self._rules = folder / "rules"

    async def create(self, worktree: Worktree, commit: str, branch: str) -> None:
        """As `Worktree.create` does, and with the same result."""
        rules = None
        if self._files.is_dir() and self._index.exists():
            with suppress(GitError):  # Its index may name objects that have since been pruned.
                await worktree.create(commit, branch, before_checkout=self._move_into)
                rules = await _checkout_rules(worktree)
        self._index.unlink(missing_ok=True)
        if rules is None or rules != self._rules.read_text():
            await asyncio.to_thread(delete_tree, self._files)
            await worktree.create(commit, branch)
            self._rules.write_text(await _checkout_rules(worktree))
        shutil.copyfile(worktree.git.admin / "index", self._index)

    async def take(self, worktree: Worktree) -> Path | None:
        """Moves the worktree's files here, and returns where. None if they cannot be reused."""
        if worktree.path.is_symlink() or not worktree.path.is_dir() or not self._index.exists():
            return None
        await asyncio.to_thread(delete_tree, self._files)
        return worktree.path.rename(self._files)

    async def keep_only_the_untouched(self, worktree: Worktree) -> None:
        env = {"GIT_INDEX_FILE": str(self._index)}
        listing = await worktree.repository.git.read("ls-files", "-z", env=env)
        await asyncio.to_thread(self._prune, set(listing.split("\0")[:-1]))

    def _prune(self, tracked: set[str]) -> None:
        checked_out, usual_mode = self._index.stat().st_ctime_ns, self._files.parent.stat().st_mode

        def prune(folder: str, prefix: str) -> bool:
            """Returns whether anything is left in it."""
            if os.lstat(folder).st_mode != usual_mode:
                os.chmod(folder, stat.S_IMODE(usual_mode))
            left = False
            for entry in list(os.scandir(folder)):
                path = prefix + entry.name
                if entry.is_dir(follow_symlinks=False):
                    stays = prune(entry.path, f"{path}/")
                else:
                    written = entry.stat(follow_symlinks=False).st_ctime_ns
                    stays = path in tracked and written < checked_out
                if not stays:
                    delete_tree(Path(entry.path))
                left |= stays
            return left

        prune(str(self._files), "")

    def _move_into(self, worktree: Worktree) -> None:
        # With a new time, or git would read each file that was written in the index's last second.
        shutil.copyfile(self._index, worktree.git.admin / "index")
        (worktree.path / ".git").rename(self._files / ".git")
        self._files.replace(worktree.path)


async def _checkout_rules(worktree: Worktree) -> str:
    """Git does not write a file again merely because the rules for writing it have changed."""
    git, local = worktree.git, worktree.repository.git_dir / "info/attributes"
    attributes = await git.read("ls-files", "--stage", "--", f"*{ATTRIBUTES}")
    facts = (attributes, git.notes.settings, local.is_file() and local.read_bytes())
    return digest(ascii((*facts, str(worktree.repository.git_dir))))
