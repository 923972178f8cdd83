"""Saving an agent's work on its branch before anything else touches it.

The files on disk are the work, whatever the agent did with git on the way.
"""

import asyncio
import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from engine.change.workspace import SCRATCH, Workspace
from engine.change.worktree import conflicts
from engine.change.worktree.committing import PROPOSAL, commit_message
from engine.gateways.agents import SANDBOX_LITTER
from engine.gateways.git import GitError, Repository, Worktree, origin
from engine.gateways.git.status import Difference, is_within
from stores.disk import api_keys
from stores.home import Home
from stores.text import storable
from stores.work.items import WorkItem
from stores.work.runs import Run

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
        api_keys.mask_file(copy, api_keys.in_environment())


async def save_work(space: Workspace) -> Workspace:
    repository, worktree, run = space.repository, space.worktree, space.run
    start = run.start or run.base
    await worktree.reclaim(keep_tracking=True)
    await worktree.detach_at(start)
    evidence = await archive_scratch(space)
    found = await worktree.differences()
    unsaved = tuple(storable(d.path) for d in found if d.nested and _may_land(run, d))
    tree = await stage_changes(worktree, run, found, against=start)
    if not unsaved and tree == await repository.tree_of(start):
        tree = await _work_on_another_branch(space, start) or tree
    commit = await commit_of(repository, run, tree, run.title or space.step.item.objective)
    if run.conflict and await conflicts.unresolved(repository, run.conflict, commit):
        return space.but(commit=commit, evidence=evidence, unsaved=unsaved)
    if not space.is_beside:
        await repository.set_branch(run.branch, commit)
    return space.but(commit=commit, evidence=evidence, unsaved=unsaved, conflict=None)


async def commit_of(repository: Repository, run: Run, tree: str, subject: str) -> str:
    """The base, if the tree is no change to it. `subject` serves if the agent proposed none."""
    if tree == await repository.tree_of(run.base):
        return run.base
    message = commit_message(_proposed_message(run) or subject, run.item_id)
    return await repository.record_commit(tree, run.base, message)


async def stage_changes(
    worktree: Worktree,
    run: Run,
    found: Collection[Difference],
    against: str,
    leave_out: Collection[str] = (),
) -> str:
    """Stage what may land and unstage what may not. Returns the tree."""
    wanted = [d for d in found if _may_land(run, d) and not is_within(d.path, leave_out)]
    barred = [d.path for d in found if not _may_land(run, d) and not d.untracked]
    await worktree.unstage(barred, to=against)
    await worktree.stage([d.path for d in wanted if d.unstaged and not d.nested])
    return await worktree.staged_tree()


async def escaped_commits(space: Workspace) -> str | None:
    """Says so if a commit that the agent made has reached trunk or origin without Foundry."""
    made = await space.worktree.commits_made()
    if not made:
        return None
    trunk = await space.projects_trunk(fetch=True)
    published: dict[str, str] = {}
    if trunk.has_origin and not trunk.unreachable:
        with suppress(GitError):
            published = {
                tip: name for name, tip in (await origin.branches(space.repository)).items()
            }
    for commit in made:
        if await trunk.holds_on_origin(commit) or commit in published:
            branch = f"{trunk.repository.remote}/{published.get(commit, trunk.branch)}"
            return f"needs review: agent pushed directly to {branch} ({commit[:12]})"
        if await trunk.holds_locally(commit):
            return f"needs review: agent committed directly to {trunk.branch} ({commit[:12]})"
        if space.run.onto and await (await space.trunk(fetch=False)).holds_locally(commit):
            return f"needs review: agent committed directly to {space.run.onto} ({commit[:12]})"
    return None


def _may_land(run: Run, difference: Difference) -> bool:
    path = run.worktree / difference.path
    if difference.untracked and difference.path in SANDBOX_LITTER and not path.lstat().st_size:
        return False
    if is_within(difference.path, [SCRATCH]):
        return not os.path.lexists(path)  # A task may delete scratch files that trunk tracks.
    return not is_within(difference.path, run.provided)


async def _work_on_another_branch(space: Workspace, start: str) -> str | None:
    """The agent committed on a branch of its own and then switched back."""
    for commit in (await space.worktree.commits_made())[:1]:
        if await space.repository.git.read("for-each-ref", "--contains", commit, "refs/heads"):
            await space.restore(commit)
            await space.worktree.detach_at(start)
            found = await space.worktree.differences()
            return await stage_changes(space.worktree, space.run, found, against=start)
    return None


def _proposed_message(run: Run) -> str:
    path = run.worktree / SCRATCH / PROPOSAL
    if path.resolve() != path or not path.is_file():  # A link could lead to a private file.
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(8000).strip()
