"""The worktree of a branch that edits. It is beside the run's, and lasts while the branch runs."""

from engine.change.guards.hazards import watch_of
from engine.change.stages.execute import irreparable
from engine.change.workspace import Workspace
from engine.change.worktree.setup import set_up
from engine.formations.workflows.nodes.visit import NodeFailed
from stores.record import Record
from stores.work.workflow_runs import BranchWork


class _Opened(Record):
    start: str
    provided: tuple[str, ...]


def beside(space: Workspace, label: str, work: BranchWork) -> Workspace:
    return space.beside(label, work.commit).but(base=work.base, commit=work.commit)


async def opened(space: Workspace, label: str, work: BranchWork) -> Workspace:
    """It holds the work, and is set up as the run's was. A replay finds it as it was left."""
    own = beside(space, label, work)

    async def create() -> bool:
        await watch_of(space).check()  # So that nothing done before now is excused.
        await own.worktree.create(work.commit, None)
        return True

    async def provide() -> _Opened:
        await own.step.journal.once("worktree", bool, create)
        try:
            provided = (await set_up(own, space.project.setup_command)).run.provided
        finally:
            await watch_of(space).excuse_rewritten_hooks()
        return _Opened(start=work.commit, provided=provided)

    return own.but(**dict(await own.step.journal.once("provide", _Opened, provide)))


async def require_harmless(own: Workspace) -> None:
    if nested := ", ".join(own.run.unsaved):
        raise NodeFailed(f"it changed {nested}, a repository of its own, which cannot be merged")
    if harm := await irreparable(own):
        raise NodeFailed(harm)


async def close(own: Workspace) -> None:
    watch = watch_of(own)
    await watch.check()
    watch.end()
    await own.worktree.remove()
