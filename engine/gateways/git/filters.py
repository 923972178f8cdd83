"""Making the owner's clean and smudge filters work in a worktree, or saying why they do not."""

import asyncio
import re
import shutil
from pathlib import Path

from engine.gateways.git.commands import Git, GitError
from engine.gateways.git.worktree_git import WorktreeGit
from stores.disk.files import size_of
from stores.errors import FoundryError
from stores.text import keep_end

_KNOWN_ENTRIES = re.compile(
    r"([A-Z_]*HEAD|[A-Z_]*MSG|(AUTO_|NOTES_)?MERGE[A-Z_]*|BISECT_\w+|.*\.lock|gc\..*|fsmonitor.*"
    r"|(shared)?index(\..*)?|config(\.worktree)?|packed-refs|rebase-.*|rr-cache|sequencer|shallow"
    r"|branches|common|commondir|description|gitdir|hooks|info|locked|logs|modules|objects|refs"
    r"|reftable|remotes|worktrees|annex|foundry|lfs|svn)"
)
_LARGEST_COPY = 1 << 20


async def share_keys(owner: Git, git: WorktreeGit) -> None:
    """A filter such as git-crypt looks for its key in the git folder, and a worktree has its own.

    Nothing says which file that is, so the worktree gets whatever git itself did not put there.
    """

    def share(source: Path) -> None:
        for entry in source.iterdir():
            target = git.admin / entry.name
            if _KNOWN_ENTRIES.fullmatch(entry.name) or target.exists():
                continue
            # A copy where that is cheap, so that `git-crypt lock` cannot delete the owner's key.
            if not (entry.is_file() or entry.is_dir()) or size_of(entry) > _LARGEST_COPY:
                target.symlink_to(entry)
            elif entry.is_dir():
                shutil.copytree(entry, target, symlinks=True)
            else:
                shutil.copy2(entry, target)

    if _configured(git):
        await asyncio.to_thread(share, Path(await owner.read("rev-parse", "--absolute-git-dir")))


async def require_working(git: WorktreeGit) -> None:
    """A checkout has shown that they can smudge. The agent's work needs them to clean, too."""
    for name in _configured(git):
        for path in (await git.read_list("ls-files", "-z", f":(attr:filter={name})"))[:1]:
            await git.read("hash-object", "--", path)
    # Without the filter git checks out pointers, and commits large files, without a word.
    if await git.read("ls-files", ":(attr:filter=lfs)") and not (
        await git.read_or_none("config", "--get-regexp", r"^filter\.lfs\.(process|clean)$")
    ):
        raise FoundryError(
            "This repository uses Git LFS, which is not set up here."
            " Install git-lfs and run `git lfs install`."
        )


def explained(error: GitError, git: WorktreeGit) -> FoundryError:
    for name in _names(git):
        if re.search(rf"filter '?{re.escape(name)}'? failed", error.output):
            return FoundryError(
                f"The required git filter '{name}' fails in a new worktree. Install its program,"
                " unlock the repository if it is encrypted, and have the filter find its files"
                " with `git rev-parse --git-common-dir`, not at .git/."
                f" Git said: {keep_end(error.output, 280)}"
            )
    return error


def _names(git: WorktreeGit) -> set[str]:
    keys = (key for key in git.notes.of_the_owner if key.startswith("filter."))
    return {key.removeprefix("filter.").rpartition(".")[0] for key in keys}


def _configured(git: WorktreeGit) -> list[str]:
    """LFS is set up for most people whether they use it or not, and knows about worktrees."""
    return sorted(name for name in _names(git) - {"lfs"} if re.fullmatch(r"[\w-]+", name))
