"""Keeping a confined command from swapping a submodule for a repository of its own making.

Foundry's `git status` runs git again inside each submodule, with whatever settings it finds there,
and those can name any program. A mount point cannot be renamed or replaced, so each folder on the
way to a submodule becomes one, and its `.git` is made read-only.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from engine.gateways.confinement.layout import Mount, Unconfinable
from engine.gateways.environment import child_environment
from engine.gateways.git.config import own_git_dir

_GITLINK = b"160000"
_AS_THE_INDEX_HAS_IT = int(_GITLINK, 8).to_bytes(4)


def pinned(root: Path, admin: Path, *, writable: bool) -> Iterator[Mount]:
    for path in _submodules(root, admin):
        if path.resolve() != path or path.is_file():
            raise Unconfinable(f"The submodule {path} has been replaced by a file or a link.")
        path.mkdir(parents=True, exist_ok=True)
        above = path.parents[: len(path.relative_to(root).parts) - 1]
        yield from (Mount(folder, folder, writable) for folder in above)
        link = path / ".git"
        is_there = link.exists() and not link.is_symlink()
        yield Mount(path, path, writable and is_there)
        if is_there:
            yield Mount(link, link)
            yield from pinned(path, own_git_dir(path), writable=writable)


def _submodules(root: Path, admin: Path) -> list[Path]:
    with suppress(FileNotFoundError):  # Most have none, and this is quicker than asking git.
        if _AS_THE_INDEX_HAS_IT in (admin / "index").read_bytes():
            argv = ["git", f"--git-dir={admin}", "-c", "core.fsmonitor=false", "ls-files", "-sz"]
            rows = subprocess.check_output(argv, cwd=root, env=child_environment()).split(b"\0")
            names = (row.partition(b"\t")[2] for row in rows if row.startswith(_GITLINK))
            return [root / os.fsdecode(name) for name in names]
    return []
