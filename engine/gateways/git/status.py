"""What differs in a working tree, and naming its content without touching its index or files.

Git calls a file modified if adding it would store another blob, which can be true of a file that
nobody has touched: one committed with CRLF under an `eol=lf` rule, for instance. Here a file
differs only if it is not what git checked out.
"""

import asyncio
import filecmp
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from engine.gateways.git.commands import Git
from engine.gateways.git.repository import Repository

ATTRIBUTES = ".gitattributes"
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}
_PATHS_PER_COMMAND = 200


@dataclass(frozen=True)
class Difference:
    path: str
    untracked: bool
    unstaged: bool
    nested: bool
    """It is a repository of its own, with content that a commit in this one cannot hold."""
    blob: str | None = None
    """What is committed, if nothing but the content of the file on disk is said to differ."""


async def differences(
    git: Git, untracked: str = "all", submodules: str = "none"
) -> list[Difference]:
    """With `untracked="normal"`, a wholly untracked folder is one entry."""
    found = await _status(git, untracked, submodules)
    same = await _untouched(git, found)
    return [difference for difference in found if difference.path not in same]


async def untouched(git: Git) -> set[str]:
    """The files that git calls modified, though they are as it checked them out."""
    return await _untouched(git, await _status(git, "no", "all"))


async def refresh_untouched(git: Git, among: Collection[str]) -> bool:
    """Stop git refusing to replace untouched files that it calls modified. False if none are."""
    if not (paths := (await untouched(git)).intersection(among)):
        return False
    await check_out(git, paths)
    # Git trusts the time of a file only if the index is from a later second.
    await asyncio.sleep(1.05 - time.time() % 1)
    os.utime(git.directory / await git.read("rev-parse", "--git-path", "index"))
    return True


async def check_out(git: Git, paths: Collection[str]) -> None:
    """Write these files as the index has them."""
    if paths:
        await git.write(
            "checkout-index", "--force", "--index", "-z", "--stdin", stdin=nul_separated(paths)
        )


def is_within(path: str, roots: Collection[str]) -> bool:
    return path in roots or any(str(parent) in roots for parent in PurePosixPath(path).parents)


def in_batches(paths: Sequence[str]) -> list[Sequence[str]]:
    """Each few enough for one command line."""
    return [paths[at : at + _PATHS_PER_COMMAND] for at in range(0, len(paths), _PATHS_PER_COMMAND)]


def nul_separated(paths: Collection[str]) -> str:
    return "".join(f"{path}\0" for path in paths)


async def _status(git: Git, untracked: str, submodules: str = "none") -> list[Difference]:
    entries = await git.read_list(
        *("status", "--porcelain=v2", "-z", "--no-renames"),
        *(f"--ignore-submodules={submodules}", f"--untracked-files={untracked}"),
    )
    return [_parse(entry, untracked == "all") for entry in entries if not entry.startswith("#")]


def _parse(entry: str, folders_are_repositories: bool) -> Difference:
    *fields, path = entry.split(" ", _FIELDS_BEFORE_PATH[entry[0]])
    if entry[0] == "?":
        nested = folders_are_repositories and path.endswith("/")
        return Difference(path.rstrip("/"), untracked=True, unstaged=True, nested=nested)
    content_alone = fields[1] == ".M" and fields[4] == fields[5] and fields[4].startswith("100")
    return Difference(
        path,
        untracked=False,
        unstaged=fields[1][1] != ".",
        nested=fields[2][0] == "S",
        blob=fields[7] if content_alone else None,
    )


async def _untouched(git: Git, found: Sequence[Difference]) -> set[str]:
    suspects = [difference.path for difference in found if difference.blob]
    new_rules = any(PurePosixPath(each.path).name == ATTRIBUTES for each in found)
    same: set[str] = set()
    for paths in in_batches(suspects):
        with tempfile.TemporaryDirectory() as folder:
            if new_rules:  # In an empty working tree, git goes by the attributes in the index.
                await git.ask("checkout-index", "--", *paths, env={"GIT_WORK_TREE": folder})
            else:
                await git.ask("checkout-index", f"--prefix={folder}/", "--", *paths)
            same |= await asyncio.to_thread(_alike, git.directory, Path(folder), paths)
    # It may have been checked out before there was any rule for it.
    rest = [each for each in found if each.blob and each.path not in same]
    return same | await asyncio.to_thread(_as_committed, git.directory, rest)


def _alike(one: Path, other: Path, paths: Sequence[str]) -> set[str]:
    return set(filecmp.cmpfiles(one, other, paths, shallow=False)[0])


def _as_committed(root: Path, found: Sequence[Difference]) -> set[str]:
    def is_blob(path: Path, blob: str) -> bool:
        try:
            with path.open("rb") as file:
                header = b"blob %d\0" % os.fstat(file.fileno()).st_size
                start = hashlib.new("sha1" if len(blob) == 40 else "sha256", header)
                return hashlib.file_digest(file, lambda: start).hexdigest() == blob
        except OSError:
            return False

    return {each.path for each in found if is_blob(root / each.path, str(each.blob))}


async def snapshot(repository: Repository) -> str:
    """A tree of every file that git does not ignore. Staging or committing does not change it."""
    git = repository.git
    index = Path(await git.read("rev-parse", "--absolute-git-dir"), "index")
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        with suppress(FileNotFoundError):
            # With its time, by which git knows to look again at files written in the same instant.
            shutil.copy2(index, folder)
        await _look_at_every_file(git, env)
        await git.read("add", "--all", env=env)
        return await git.read("write-tree", env=env)


async def _look_at_every_file(git: Git, env: dict[str, str]) -> None:
    """Whatever the index says to overlook, apart from what a sparse checkout leaves out."""
    rows = (await git.read("ls-files", "-z", "-v", env=env)).split("\0")[:-1]
    assumed = [row[2:] for row in rows if row[0].islower()]
    skipped = [row[2:] for row in rows if row[0] in "Ss" and (git.directory / row[2:]).exists()]
    for flag, paths in (("--no-assume-unchanged", assumed), ("--no-skip-worktree", skipped)):
        for batch in in_batches(paths):
            await git.read("update-index", flag, "--", *batch, env=env)
