"""Work that is only in its worktree, because git could not save it when its item ended.

That happens when the repository is moved or deleted under a run, or the worktree loses its link to
it. The folder is left as it is until the owner takes the item up.
"""

import asyncio
from pathlib import Path

from engine.change.worktree.saving import commit_of, copy_scratch, stage_changes
from engine.gateways.git import Repository, Worktree
from stores.errors import Refused
from stores.work.runs import Run


def advice(run: Run, *, repository_is_gone: bool) -> str:
    first = "Once that is mended,"
    if repository_is_gone:
        command = f"`foundry registry edit {run.project.name} --path PATH`"
        first = f"Move the repository back, or run {command}. Then"
    return (
        f"The work is kept in {run.worktree}."
        f" {first} `foundry queue resume {run.item_id}` continues from it."
    )


async def work_of(repository: Repository, run: Run) -> Run:
    """The run, with a commit that holds its work. No branch moves."""
    run = run.without_markers
    if run.commit and await repository.resolve(run.commit):
        return run  # What is on disk besides was left by a gate or a reviewer.
    if not await asyncio.to_thread(run.worktree.exists):
        return run.but(commit=None)
    if not await repository.resolve(run.base):
        raise Refused(
            f"The work of {run.item_id} is in {run.worktree}, but {repository.checkout} does not"
            f" have {run.base[:12]}, the commit that it changes. Fetch that commit, or copy the"
            " files you want and delete that folder."
        )
    start = await repository.resolve(run.start or run.base) or run.base
    async with Worktree.stand_in(repository, run.worktree, start) as worktree:
        await worktree.index.take_back(keep_tracking=True)
        # A submodule's link to its repository is as broken as the worktree's.
        found = await worktree.differences(submodules="all")
        tree = await stage_changes(worktree, run, found, against=start)
    unsaved = [difference.path for difference in found if difference.nested]
    unsaved += [".gitmodules"] if (run.worktree / ".gitmodules").exists() else []
    commit = await commit_of(repository, run, tree, run.title or "")
    return run.but(commit=commit, unsaved=tuple(unsaved))


async def preserve(repository: Repository, run: Run, objective: str, archive: Path) -> Run:
    """Put the work on its branch. The worktree stays, for the caller to remove."""
    run = await work_of(repository, run.but(title=run.title or objective))
    if run.has_work:
        await repository.set_branch(run.branch, str(run.commit))
    if run.evidence is None:
        run = run.but(evidence=await copy_scratch(run.worktree, archive, unchanged=set()))
    return run
