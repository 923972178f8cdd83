"""Naming the content of the owner's working tree, without touching their index or files."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from engine.gateways.git.repository import Repository


async def snapshot(repository: Repository) -> str:
    """A tree of every file that git does not ignore. Staging or committing does not change it."""
    git = repository.git
    index = Path(await git.read("rev-parse", "--absolute-git-dir"), "index")
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        with suppress(FileNotFoundError):
            # With its time, by which git knows to look again at files written in the same instant.
            shutil.copy2(index, folder)
        await git.read("add", "--all", env=env)
        return await git.read("write-tree", env=env)
