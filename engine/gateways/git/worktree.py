"""A worktree of Foundry's own. Unlike the owner's checkout, it may be reset and cleaned at will."""

import asyncio
import re
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from engine.gateways.environment import NO_PUSH_URL
from engine.gateways.git import addresses
from engine.gateways.git.commands import Git, GitError
from engine.gateways.git.repository import Repository
from engine.gateways.git.status import Difference, differences, is_within
from stores.errors import FoundryError
from stores.files import delete_tree
from stores.text import storable

_MAKES_A_COMMIT = re.compile(
    r"(commit|cherry-pick|revert|am)\b|.*\((pick|squash|fixup|reword|continue)\)|.*: Merge made"
)


class Conflict(FoundryError):
    def __init__(self, paths: list[str]) -> None:
        super().__init__(storable("conflicts in " + ", ".join(paths)))


class Worktree:
    def __init__(self, repository: Repository, path: Path) -> None:
        self.repository = repository
        self.path = path
        self.git = Git(path, repository.git.lock)

    async def create(self, commit: str, branch: str | None) -> None:
        """Replaces whatever an interrupted attempt left at the path."""
        if self.path.exists():
            await self.remove()
        head = ("--no-track", "-B", branch) if branch else ("--detach",)
        await self.repository.git.write(
            "worktree", "add", "--quiet", "--force", *head, str(self.path), commit
        )
        await self._require_lfs()
        await self._populate_submodules()

    @classmethod
    async def clone(cls, source: Repository, commit: str, path: Path) -> "Worktree":
        """A repository of its own that borrows the objects, so deleting its folder is the end."""
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = path.parent.with_name(f"{path.parent.name}.lock")
        outside = Git(path.parent, lock)
        await outside.settled()
        await asyncio.to_thread(delete_tree, path)
        cloning = ("clone", "--quiet", "--shared", "--no-checkout", "--origin=origin")
        # A shallow repository lends nothing, and a fetched trunk may be on none of its branches.
        tracking = f"refs/remotes/{source.remote}/*"
        fetched = f"--config=remote.origin.fetch=+{tracking}:refs/remotes/fetched/*"
        await outside.write(*cloning, fetched, "--", str(source.checkout), str(path))
        copy = cls(Repository(Git(path, lock), path / ".git"), path)
        await copy.git.write("config", "remote.origin.pushurl", NO_PUSH_URL)
        await copy.git.write("checkout", "--quiet", "--detach", commit)
        if (path / ".gitmodules").is_file():  # Their addresses may be relative to origin's.
            url = await addresses.for_fetching(source)
            await copy.git.write("config", "remote.origin.url", url or str(source.checkout))
        await copy._require_lfs()
        await copy._populate_submodules()
        return copy

    async def remove(self) -> None:
        try:
            await self.repository.git.write("worktree", "remove", "-ff", str(self.path))
        except (
            GitError
        ):  # Half made, half removed, or holding read-only folders as Go's cache does.
            await asyncio.to_thread(delete_tree, self.path)
            if self.path in await self.repository.checkouts():
                await self.repository.git.write("worktree", "remove", "-ff", str(self.path))

    async def reclaim(self) -> None:
        """Take the worktree back from a process that has ended, in whatever state it left git."""
        admin = await self._admin_dir()
        if admin.parent != self.repository.git_dir / "worktrees":
            raise FoundryError(f"{self.path} is no longer a worktree of its repository.")
        await self.git.settled()
        for leftover in ("index.lock", "HEAD.lock", "MERGE_HEAD", "CHERRY_PICK_HEAD"):
            (admin / leftover).unlink(missing_ok=True)

    async def head(self) -> str:
        return await self.git.read("rev-parse", "HEAD")

    async def commits_made(self) -> list[str]:
        """The commits that were created in this worktree, on any branch, newest first."""
        _, log, _ = await self.git.ask("log", "--walk-reflogs", "--format=%H %gs", "HEAD", "--")
        entries = (line.partition(" ") for line in log.split("\n"))
        return [commit for commit, _, action in entries if _MAKES_A_COMMIT.match(action)]

    async def forget_commits_made(self) -> None:
        await self.git.write("reflog", "expire", "--expire=all", "HEAD")

    async def differences(self, untracked: str = "all") -> list[Difference]:
        return await differences(self.git, untracked)

    async def stage(self, paths: Collection[str]) -> None:
        """Make the index agree with the disk for these paths."""
        if paths:
            await self.git.write(
                *("update-index", "--add", "--remove", "--replace", "-z", "--stdin"),
                stdin=_nul_separated(paths),
            )

    async def unstage(self, paths: Collection[str], to: str) -> None:
        if paths:
            await self.git.write(
                *("reset", "--quiet", to, "--pathspec-from-file=-", "--pathspec-file-nul"),
                stdin=_nul_separated([f":(literal){path}" for path in paths]),
            )

    async def staged_tree(self) -> str:
        return await self.git.write("write-tree")

    async def detach_at(self, commit: str) -> None:
        """Move HEAD alone. No branch moves, and the index and the files stay as they are."""
        await self.git.write("update-ref", "--no-deref", "HEAD", commit)

    async def restore(self, commit: str, keep: Collection[str]) -> None:
        """Make the files those of `commit`, apart from ignored files and the paths in `keep`."""
        if await self.head() != commit:
            await self.detach_at(commit)
        found = await self.differences()
        if any(not difference.untracked for difference in found):
            await self.restore_tracked()
            found = await self.differences()
        for difference in found:
            if difference.untracked and not is_within(difference.path, keep):
                await asyncio.to_thread(delete_tree, self.path / difference.path)

    async def restore_tracked(self) -> None:
        await self.git.write("reset", "--quiet", "--hard")
        await self._populate_submodules()

    async def commit_staged(self, message: str, timeout: float) -> None:
        """As the owner would: with their hooks and their signature."""
        await self.git.write(
            *("commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-"),
            stdin=message,
            settings=await self.repository.identity(),
            hooks=True,
            timeout=timeout,
        )

    async def apply(self, commit: str, *, backwards: bool = False) -> str:
        """Merge one commit's change into the index and files. Returns the resulting tree."""
        verb = "revert" if backwards else "cherry-pick"
        try:
            # A pull request can land as a merge, whose change is what it did to its first parent.
            asked = (verb, "--no-commit", "--mainline=1", commit)
            await self.git.write(*asked, settings=await self.repository.identity())
        except GitError:
            unmerged = await self.git.read_list(
                "diff-files", "-z", "--name-only", "--diff-filter=U"
            )
            await self.restore_tracked()
            if unmerged:
                raise Conflict(unmerged) from None
            raise
        await self.git.write(verb, "--quit")
        return await self.staged_tree()

    async def write_live_diff(self, base: str, leave_out: Collection[str], target: Path) -> None:
        """The change so far, new files included, without touching the agent's index."""
        with tempfile.TemporaryDirectory() as folder:
            env = {"GIT_INDEX_FILE": shutil.copy(await self._admin_dir() / "index", folder)}
            await self.git.ask("add", "--intent-to-add", "--ignore-errors", ".", env=env)
            excluded = [f":(exclude,literal){path}" for path in leave_out]
            await self.git.read(
                "diff-index", "-M", "--patch", f"--output={target}", base, "--", *excluded, env=env
            )

    async def _admin_dir(self) -> Path:
        return Path(await self.git.read("rev-parse", "--absolute-git-dir")).resolve()

    async def _populate_submodules(self) -> None:
        if (self.path / ".gitmodules").is_file():
            await self.git.write(
                *("submodule", "update", "--quiet", "--init", "--recursive"),
                *("--checkout", "--force"),
                settings=await addresses.for_submodules(self.git, self.repository),
            )

    async def _require_lfs(self) -> None:
        """Without the filter git checks out pointers, and commits large files, without a word."""
        if await self.git.read("ls-files", ":(attr:filter=lfs)") and not (
            await self.git.read_or_none("config", "--get-regexp", r"^filter\.lfs\.(process|clean)$")
        ):
            raise FoundryError(
                "This repository uses Git LFS, which is not set up here."
                " Install git-lfs and run `git lfs install`."
            )


def _nul_separated(paths: Collection[str]) -> str:
    return "".join(f"{path}\0" for path in paths)
