"""Keeping what an agent left in its scratch folder, which never lands."""

import asyncio
import os
import shutil
from pathlib import Path

from engine.landing.workspace import SCRATCH, Workspace
from stores import keys

_IGNORE_ALL = "# Foundry's scratch folder.\n*\n"


def archive_of(space: Workspace) -> Path:
    return space.step.home.evidence / str(space.step.item.trace_id) / space.run.item_id


async def archive_scratch(space: Workspace) -> Path | None:
    """Copy every scratch file that differs from the start. Returns where, if there were any."""
    scratch, start = space.run.worktree / SCRATCH, space.run.start or space.run.base
    if scratch.is_symlink() or not scratch.is_dir():
        return None
    git = space.worktree.git
    tracked = await git.read_list("ls-tree", "-r", "-z", "--name-only", start, "--", SCRATCH)
    edited = {difference.path for difference in await space.worktree.differences()}
    target = archive_of(space) / "worktree"
    await asyncio.to_thread(_copy, space.run.worktree, target, set(tracked) - edited)
    if not os.path.lexists(ignore := scratch / ".gitignore"):
        ignore.write_text(_IGNORE_ALL)  # Hides it from gates, and from a hook's `git add .`.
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
