"""Carrying a change to another base without a worktree, so that two versions of it compare."""

import asyncio
import os
import tempfile
from collections import defaultdict
from pathlib import Path

from engine.gateways.git.blobs import object_reader
from engine.gateways.git.repository import Repository

_BASE, _ONTO, _WORK = "1", "2", "3"


async def carried_tree(repository: Repository, base: str, work: str, onto: str) -> str:
    """The tree of `onto` with the change from `base` to `work`, which wins any conflict.

    `git merge-tree` does this only from 2.40.
    """
    if base == onto:
        return await repository.tree_of(work)
    git = repository.git
    with tempfile.TemporaryDirectory(prefix="foundry-") as folder:
        index = {"GIT_INDEX_FILE": os.path.join(folder, "index")}
        await git.read("read-tree", "-i", "-m", "--aggressive", base, onto, work, env=index)
        unmerged: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)
        for entry in (await git.read("ls-files", "--unmerged", "-z", env=index)).split("\0")[:-1]:
            facts, _, path = entry.partition("\t")
            mode, blob, stage = facts.split()
            unmerged[path][stage] = mode, blob
        for path, stages in unmerged.items():
            await git.read("update-index", "--force-remove", "--", path, env=index)
            if _WORK not in stages:
                continue
            mode, blob = stages[_WORK]
            if len(stages) == 3 and all(kind.startswith("100") for kind, _ in stages.values()):
                blobs = [stages[stage][1] for stage in (_ONTO, _BASE, _WORK)]
                blob = await _merged(repository, blobs, Path(folder)) or blob
            await git.read(
                "update-index", "--add", "--replace", "--cacheinfo", mode, blob, path, env=index
            )
        return await git.read("write-tree", env=index)


async def _merged(repository: Repository, blobs: list[str], folder: Path) -> str | None:
    """None for a binary file."""
    files = [str(folder / name) for name in (_ONTO, _BASE, _WORK)]

    def unpack() -> None:
        with object_reader(repository) as reader:
            for blob, name in zip(blobs, files, strict=True):
                with open(name, "wb") as file:
                    file.writelines(reader.chunks(blob))

    await asyncio.to_thread(unpack)
    failed, _, _ = await repository.git.ask("merge-file", "--theirs", *files)
    if failed:
        return None
    return await repository.git.read("hash-object", "-w", "--no-filters", files[0])
