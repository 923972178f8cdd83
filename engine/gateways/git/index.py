"""A worktree's index, as Foundry left it.

The index tells git which files it need not look at: by `skip-worktree`, `assume-unchanged`, or a
size and time that match. Whatever runs in a worktree can write to it. So Foundry keeps a copy of
its own, and puts that back before it believes anything that git says about the files.
"""

import os
import shutil
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from engine.gateways.git.status import check_out, nul_separated
from engine.gateways.git.worktree_git import WorktreeGit

_EXECUTABLE = "100755"


@dataclass(frozen=True)
class _Entry:
    mode: str
    skipped: bool


class Index:
    def __init__(self, git: WorktreeGit) -> None:
        self._git = git
        admin, kept = git.admin, git.kept
        self._live = admin / "index"
        self._ours = kept / "index"
        self._theirs = kept / "index-as-found"
        self._sparse_patterns = admin / "info/sparse-checkout"

    def trust(self) -> None:
        """After Foundry has written to it."""
        _copy(self._live, self._ours)

    def prefer_ours(self) -> None:
        """For a look at the files that changes none of them, so a sparse checkout stays one."""
        if self._ours.exists() and not self._sparse_patterns.exists():
            _copy(self._ours, self._live)

    async def stage(self, paths: Collection[str], *how: str) -> None:
        if paths:
            await self._git.write("update-index", *how, "-z", "--stdin", stdin=nul_separated(paths))
            self.trust()

    async def take_back(self, *, keep_tracking: bool) -> None:
        """With `keep_tracking`, the files that were added to it or dropped from it stay so."""
        self._ours.parent.mkdir(exist_ok=True)
        if not _same(self._live, self._ours):
            if self._live.exists() and not self._theirs.exists():
                self._live.replace(self._theirs)
            if self._ours.exists():
                _copy(self._ours, self._live)
            else:
                self._live.unlink(missing_ok=True)
                await self._git.write("read-tree", "HEAD")
                self.trust()
        is_sparse = self._sparse_patterns.exists()
        if (is_sparse or keep_tracking) and (theirs := await self._entries(self._theirs)):
            ours = await self._entries(self._live)
            if is_sparse:
                await self._fill_in([p for p in ours if p in theirs and theirs[p].skipped])
            if keep_tracking:
                await self._track_as(theirs, ours)
        self._sparse_patterns.unlink(missing_ok=True)
        self._theirs.unlink(missing_ok=True)
        if keep_tracking and self._git.notes.of_the_disk.get("core.ignorecase"):
            renames = dict(respelled(self._git.directory, await self._entries(self._live)))
            await self.stage(renames.keys(), "--force-remove")
            await self.stage(renames.values(), "--add", "--replace")

    async def _fill_in(self, skipped: Collection[str]) -> None:
        """A file that a sparse checkout left out was not deleted."""
        root = self._git.directory
        await check_out(self._git, [path for path in skipped if not os.path.lexists(root / path)])
        self.trust()

    async def _track_as(self, theirs: dict[str, _Entry], ours: dict[str, _Entry]) -> None:
        """What the files on disk cannot show: `git add --force`, `git rm --cached`, `--chmod`."""
        root = self._git.directory.resolve()
        if dropped := ours.keys() - theirs.keys():
            ignored = await self._git.read_list("ls-files", "-zci", "--exclude-standard")
            await self.stage(dropped.intersection(ignored), "--force-remove")
        if self._git.notes.of_the_owner.get("core.filemode") == "false":
            for path, entry in theirs.items():
                was = ours[path].mode if path in ours else None
                if entry.mode == _EXECUTABLE != was and _is_file(root / path):
                    (root / path).chmod(0o755)
        added = [root / path for path in theirs.keys() - ours.keys()]
        present = [it for it in added if _is_file(it) or (it.is_symlink() and _is_real(it.parent))]
        await self.stage([str(it.relative_to(root)) for it in present], "--add", "--replace")

    async def _entries(self, index: Path) -> dict[str, _Entry]:
        """Empty if it is missing or cannot be read."""
        if not index.exists():
            return {}
        env = {"GIT_INDEX_FILE": str(index)}
        _, listing, _ = await self._git.ask("ls-files", "-z", "-t", "--stage", env=env)
        rows = (row.split("\t", 1) for row in listing.split("\0")[:-1])
        return {path: _Entry(mode=about[2:8], skipped=about[0] == "S") for about, path in rows}


def respelled(root: Path, tracked: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each path that the disk has only in another letter case, with that spelling.

    Where the disk ignores case, git finds the file under its old name and sees no rename.
    """

    @cache
    def names_in(folder: Path) -> dict[str, str]:
        names = [it.name for it in folder.iterdir()] if folder.is_dir() else []
        return {name.casefold(): name for name in names} | {name: name for name in names}

    for path in tracked:
        found = root
        for part in path.split("/"):
            names = names_in(found)
            found /= names.get(part) or names.get(part.casefold(), part)
        spelling = str(found.relative_to(root))
        if spelling != path and spelling not in tracked and os.path.lexists(found):
            yield path, spelling


def _is_real(path: Path) -> bool:
    return os.path.realpath(path) == str(path)


def _is_file(path: Path) -> bool:
    return path.is_file() and _is_real(path)


def _same(one: Path, other: Path) -> bool:
    try:
        same_time = one.stat().st_mtime_ns == other.stat().st_mtime_ns
        return same_time and one.read_bytes() == other.read_bytes()
    except FileNotFoundError:
        return False


def _copy(source: Path, target: Path) -> None:
    """With its time, by which git knows to look again at files written in the same instant."""
    target.parent.mkdir(exist_ok=True)
    shutil.copy2(source, whole := target.with_suffix(".copy"))
    whole.replace(target)
