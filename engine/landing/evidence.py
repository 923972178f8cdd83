"""Keeping what an agent left in its scratch folder, which never lands."""

import asyncio
import os
import shutil
from pathlib import Path

from engine.landing.workspace import SCRATCH, Workspace
from stores import keys
from stores.home import Home
from stores.work_item import WorkItem

_IGNORE_ALL = "# Foundry's scratch folder.\n*\n"


def archive_of(space: Workspace) -> Path:
    return archive_for(space.step.home, space.step.item)


def archive_for(home: Home, item: WorkItem) -> Path:
    return home.evidence / str(item.trace_id) / item.id


async def archive_scratch(space: Workspace) -> Path | None:
    """Copy every scratch file that differs from the start. Returns where, if there were any."""
    scratch, start = space.run.worktree / SCRATCH, space.run.start or space.run.base
    if scratch.is_symlink() or not scratch.is_dir():
        return None
    git = space.worktree.git
    tracked = await git.read_list("ls-tree", "-r", "-z", "--name-only", start, "--", SCRATCH)
    edited = {it.path for it in await space.worktree.differences("no")} if tracked else set()
    target = await copy_scratch(space.run.worktree, archive_of(space), set(tracked) - edited)
    if not os.path.lexists(ignore := scratch / ".gitignore"):
        ignore.write_text(_IGNORE_ALL)  # Hides it from a hook's `git add .`.
    return target


async def copy_scratch(worktree: Path, archive: Path, unchanged: set[str]) -> Path | None:
    target = archive / "worktree"
    if not (worktree / SCRATCH).is_symlink():
        await asyncio.to_thread(_copy, worktree, target, unchanged)
    return target if target.exists() else None


def _copy(worktree: Path, target: Path, unchanged: set[str]) -> None:
    for parent, _, names in os.walk(worktree / SCRATCH):
        for source in (Path(parent, name) for name in names):
            relative = source.relative_to(worktree)
            if str(relative) in unchanged or not (source.is_symlink() or source.is_file()):
                continue
            if source.name == ".gitignore" and source.read_bytes() == _IGNORE_ALL.encode():
                continue
            _copy_privately(source, target / relative)


def _copy_privately(source: Path, copy: Path) -> None:
    copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    copy.unlink(missing_ok=True)
    shutil.copy2(source, copy, follow_symlinks=False)
    if not copy.is_symlink():
        copy.chmod(copy.stat().st_mode & 0o700 | 0o600)
        keys.mask_file(copy, keys.in_environment())
