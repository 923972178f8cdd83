"""A worktree of Foundry's own. Unlike the owner's checkout, it may be reset and cleaned at will."""

import asyncio
import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote_to_bytes

from engine.gateways.environment import NO_PUSH_URL
from engine.gateways.git import addresses, filters
from engine.gateways.git.commands import Git, GitError
from engine.gateways.git.index import Index
from engine.gateways.git.repository import CONTEXT, Repository
from engine.gateways.git.status import (
    ATTRIBUTES,
    Difference,
    check_out,
    differences,
    is_within,
    nul_separated,
    refresh_untouched,
    untouched,
)
from engine.gateways.git.travel_notes import TravelNotes
from engine.gateways.git.watch import Watch
from engine.gateways.git.worktree_git import Notes, WorktreeGit
from stores.disk.files import delete_tree
from stores.errors import FoundryError
from stores.text import storable

_CHECKED_OUT = "checked-out"
_MAKES_A_COMMIT = re.compile(
    r"(commit|cherry-pick|revert|am)\b|.*\((pick|squash|fixup|reword|continue)\)|.*: Merge made"
)


class Conflict(FoundryError):
    def __init__(self, paths: list[str], output: str = "", tree: str | None = None) -> None:
        super().__init__(storable("conflicts in " + ", ".join(paths)))
        self.paths = paths
        self.said = storable("\n".join(re.findall(r"(?m)^CONFLICT .*", output)))
        self.tree = tree
        """The result as git left it, with the markers."""


class Worktree:
    def __init__(self, repository: Repository, path: Path, admin: Path | None = None) -> None:
        self.repository = repository
        self.path = path
        self.git = WorktreeGit(path, repository.git, admin)

    async def create(
        self,
        commit: str,
        branch: str | None,
        before_checkout: Callable[["Worktree"], None] | None = None,
    ) -> None:
        """Replaces whatever an interrupted attempt left at the path."""
        if self.path.exists():
            await self.remove()
        head = ("--no-track", "-B", branch) if branch else ("--detach",)
        await self.repository.git.write(
            *("worktree", "add", "--quiet", "--force", "--no-checkout", *head),
            *(str(self.path), commit),
            settings=["core.sparseCheckout=false"],  # Or it would inherit the owner's patterns.
        )
        if before_checkout:
            before_checkout(self)
        await self._fill(self.repository, commit)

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
        if source.is_shallow:  # The commit may be on no branch at all.
            await copy.git.write("fetch", "--quiet", "--update-shallow", "origin", commit)
        await copy.detach_at(commit)
        # The addresses of submodules may be relative to origin's.
        if await copy.git.read("ls-tree", commit, "--", ".gitmodules"):
            url = await addresses.for_fetching(source)
            await copy.git.write("config", "remote.origin.url", url or str(source.checkout))
        await copy._fill(source, commit)
        return copy

    @classmethod
    @asynccontextmanager
    async def stand_in(
        cls, repository: Repository, path: Path, commit: str
    ) -> AsyncIterator["Worktree"]:
        """The files at `path` as a change to `commit`, whatever has become of their `.git`.

        It has a temporary HEAD and index, so an agent that is still at work is not disturbed.
        """
        with tempfile.TemporaryDirectory() as folder:
            worktree = cls(repository, path, Path(folder))
            git, own = worktree.git, repository.git_dir / "worktrees" / path.name
            (git.admin / "commondir").write_bytes(bytes(repository.git_dir))
            (git.admin / "HEAD").write_text(f"{commit}\n")
            for name in ("index", "foundry/index", "foundry/notes.json", "info/sparse-checkout"):
                (git.admin / name).parent.mkdir(exist_ok=True)
                with suppress(FileNotFoundError):
                    await asyncio.to_thread(shutil.copy2, own / name, git.admin / name)
            if git.notes == Notes():
                git.keep(await Notes.take(repository.git, path.parent, commit))
                await git.confine_programs()
            await filters.share_keys(repository.git, git)
            yield worktree

    async def remove(self, delete: Callable[[Path], None] = delete_tree) -> None:
        """The files are deleted outside the repository's lock, and never seen half gone."""
        await self.git.settled()
        doomed = self.path.with_name(f"{self.path.name}.removed")
        if os.path.lexists(self.path):
            await asyncio.to_thread(delete_tree, doomed)
            self.path.rename(doomed)
        try:
            await self.repository.git.write("worktree", "remove", "-ff", str(self.path))
        except GitError:
            if self.path in await self.repository.checkouts():
                raise
        await asyncio.to_thread(delete, doomed)
        self.git.own_lock.unlink(missing_ok=True)

    async def reclaim(self, *, keep_tracking: bool = False) -> None:
        """Take the worktree back from a process that has ended, in whatever state it left git.

        With `keep_tracking`, what that process told git to track or to stop tracking stands.
        """
        await Watch(self.repository, self.path).check()
        admin = self.git.admin
        if admin.parent != self.repository.git_dir / "worktrees" or not admin.is_dir():
            raise FoundryError(f"{self.path} is no longer a worktree of its repository.")
        await self.git.settled()
        for leftover in ("index.lock", "HEAD.lock", "MERGE_HEAD", "CHERRY_PICK_HEAD"):
            (admin / leftover).unlink(missing_ok=True)
        await self.index.take_back(keep_tracking=keep_tracking)

    @property
    def index(self) -> Index:
        return Index(self.git)

    @property
    def travel_notes(self) -> TravelNotes:
        return TravelNotes(self.git.admin)

    async def head(self) -> str:
        with suppress(OSError):
            if (detached := (self.git.admin / "HEAD").read_bytes().strip()).isalnum():
                return detached.decode()
        return await self.git.read("rev-parse", "HEAD")

    async def commits_made(self) -> list[str]:
        """The commits that were created in this worktree, on any branch, newest first."""
        _, log, _ = await self.git.ask("log", "--walk-reflogs", "--format=%H %gs", "HEAD", "--")
        entries = (line.partition(" ") for line in log.split("\n"))
        return [commit for commit, _, action in entries if _MAKES_A_COMMIT.match(action)]

    async def forget_commits_made(self) -> None:
        await self.git.write("reflog", "expire", "--expire=all", "HEAD")

    async def differences(
        self, untracked: str = "all", submodules: str = "none"
    ) -> list[Difference]:
        return await differences(self.git, untracked, submodules)

    async def stage(self, paths: Collection[str]) -> None:
        """Make the index agree with the disk for these paths."""
        await self.index.stage(paths, "--add", "--remove", "--replace")

    async def unstage(self, paths: Collection[str], to: str) -> None:
        if paths:
            await self.git.write(
                *("reset", "--quiet", to, "--pathspec-from-file=-", "--pathspec-file-nul"),
                stdin=nul_separated([f":(literal){path}" for path in paths]),
            )
            self.index.trust()

    async def unstage_all(self) -> None:
        await self.git.write("reset", "--quiet")
        self.index.trust()

    async def staged_tree(self) -> str:
        tree = await self.git.write("write-tree")
        self.index.trust()
        return tree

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

    def set_aside(self, paths: Collection[str]) -> None:
        """Take untracked files out of sight until `bring_back`."""
        for path in paths:
            target = self.git.kept / "aside" / quote(os.fsencode(path), safe="")
            target.parent.mkdir(parents=True, exist_ok=True)
            delete_tree(target)
            shutil.move(self.path / path, target)

    def bring_back(self) -> None:
        for found in list(self.git.kept.glob("aside/*")):
            target = self.path.resolve() / os.fsdecode(unquote_to_bytes(found.name))
            if target.parent.resolve() == target.parent:
                target.parent.mkdir(parents=True, exist_ok=True)
                delete_tree(target)
                shutil.move(found, target)

    async def restore_tracked(self) -> None:
        await self.git.write("reset", "--quiet", "--hard")
        self.index.trust()
        await self._populate_submodules()

    async def check_out_afresh(self, since: str) -> None:
        """Line endings and filters can make a file differ from a checkout of what it stored.

        This covers every file that has been written to, and all of them if those rules changed.
        """
        paths = set(await self.git.read_list("diff-index", "-z", "--name-only", since, "--"))
        tracked = await self.git.read_list("ls-files", "-z")
        paths.update(await asyncio.to_thread(self._written_to, tracked))
        if not any(PurePosixPath(path).name == ATTRIBUTES for path in paths):
            tracked = [path for path in tracked if path in paths]
        files = [path for path in tracked if (self.path / path).is_file()]
        # Git rewrites only what looks changed. Nothing is deleted, as a filter may be among them.
        for path in files:
            os.utime(self.path / path, (0, 0), follow_symlinks=False)
        await check_out(self.git, files)
        self.index.trust()
        (self.git.kept / _CHECKED_OUT).touch()

    def _written_to(self, paths: Collection[str]) -> list[str]:
        """Since their checkout. Git misses a write of the same size in the same second."""
        since, written = 0, []
        with suppress(FileNotFoundError):
            since = (self.git.kept / _CHECKED_OUT).stat().st_ctime_ns
        for path in paths:
            with suppress(OSError):
                if os.lstat(os.path.join(self.path, path)).st_ctime_ns >= since:
                    written.append(path)
        return written

    async def commit_staged(self, message: str, timeout: float) -> None:
        """As the owner would: with their hooks and their signature. HEAD must be at trunk.

        What a hook stages is in the commit, and need not be in the index afterwards.
        """
        self.git.keep(self.git.notes.but(trunk=await self.head()))
        try:
            await self.git.write(
                *("commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-"),
                stdin=message,
                settings=await self.repository.identity(),
                hooks=True,
                timeout=timeout,
            )
        except GitError:
            await self.reclaim(keep_tracking=True)
            raise
        await self.reclaim()

    async def apply(self, commit: str, *, backwards: bool = False) -> str:
        """Merge one commit's change into the index and files. Returns the resulting tree."""
        verb = "revert" if backwards else "cherry-pick"
        try:
            # A pull request can land as a merge, whose change is what it did to its first parent.
            asked = (verb, "--no-commit", "--mainline=1", commit)
            merge = partial(self.git.write, *asked, settings=await self.repository.identity())
            try:
                await merge()
            except GitError:
                changed = await self.repository.changed_paths(f"{commit}^", commit)
                if not await refresh_untouched(self.git, set(changed)):
                    raise
                await merge()
        except GitError as error:
            conflict = await self._conflict(error.output)
            await self.restore_tracked()
            raise conflict or error from None
        await self.git.write(verb, "--quit")
        return await self.staged_tree()

    async def _conflict(self, output: str) -> Conflict | None:
        unmerged = await self.git.read_list("diff-files", "-z", "--name-only", "--diff-filter=U")
        if not unmerged:
            return None
        with suppress(GitError):
            await self.stage(unmerged)
            return Conflict(unmerged, output, await self.staged_tree())
        return Conflict(unmerged, output)

    async def write_live_diff(
        self, base: str, leave_out: Collection[str], target: Path, context: int = CONTEXT
    ) -> None:
        """The change so far, new files included, without touching the agent's index."""
        async with self.stand_in(self.repository, self.path, base) as view:
            git = view.git
            view.index.prefer_ours()
            await git.ask("add", "--intent-to-add", "--ignore-errors", ".")
            excluded = {*leave_out, *await untouched(git)}
            await git.read(
                *("diff-index", "-M", f"--unified={context}", f"--output={target}", base, "--"),
                *(f":(exclude,literal){path}" for path in excluded),
            )

    async def live_paths(self, base: str, leave_out: Collection[str]) -> set[str]:
        """The files of the change so far, found without touching the agent's index."""
        async with self.stand_in(self.repository, self.path, base) as view:
            await asyncio.to_thread(view.index.prefer_ours)
            found = await view.differences(submodules="dirty")
        return {it.path for it in found if not is_within(it.path, leave_out)}

    async def _fill(self, source: Repository, commit: str) -> None:
        self.git.keep(await Notes.take(source.git, self.path, commit))
        await self.git.confine_programs()
        await filters.share_keys(source.git, self.git)
        try:
            await self.restore_tracked()
            await filters.require_working(self.git)
        except GitError as error:
            raise filters.explained(error, self.git) from None
        (self.git.kept / _CHECKED_OUT).touch()

    async def _populate_submodules(self) -> None:
        if (self.path / ".gitmodules").is_file():
            await self.git.write(
                *("submodule", "update", "--quiet", "--init", "--recursive"),
                *("--checkout", "--force"),
                settings=await addresses.for_submodules(self.git, self.repository),
            )
