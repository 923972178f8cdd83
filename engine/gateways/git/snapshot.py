"""Naming the content of the owner's working tree, without touching their index or files."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from engine.gateways.git.commands import Git
from engine.gateways.git.repository import Repository
from engine.gateways.git.status import in_batches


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
