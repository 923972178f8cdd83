"""What happens to any item that is stopped, or whose block fails: its work is kept."""

from functools import partial

from engine.agents.sessions import end_open_sessions
from engine.change.guards.bypass import began_landing
from engine.change.landing.land import already_landed
from engine.change.payloads import WorkSalvaged
from engine.change.workspace import Workspace
from engine.change.worktree import unpreserved
from engine.change.worktree.cleanup import clean_up
from engine.change.worktree.saving import save_work
from engine.core import Observer, Outcome, StepContext
from engine.core.payloads import WorkInterrupted
from engine.work import lifecycle
from engine.work.lifecycle import record_disposition
from engine.work.transitions import STOPPED
from stores.errors import FoundryError, StoreError
from stores.text import one_line
from stores.work import runs
from stores.work.items import WorkItem
from stores.work.runs import Run

_ROOM_IN_A_REASON = 560


class SalvageWork(Observer[WorkInterrupted]):
    """If this fails too, the worktree is left exactly as it is, and the item says so."""

    name = "Salvage Work"
    needs_item = True

    async def run(self, payload: WorkInterrupted, step: StepContext) -> Outcome:
        await end_open_sessions(step)
        salvaged = WorkSalvaged(kind=step.item.kind, detail=payload.detail, code=payload.code)
        run = await step.read(partial(runs.find, item_id=step.item.id))
        if run is None:
            return Outcome("nothing had been done", [salvaged])
        try:
            return await self._preserve(step, salvaged)
        except StoreError:
            raise
        except (FoundryError, OSError) as error:
            if not step.item.has_open_worktree or not run.worktree.exists():
                raise
            return _left_in_place(run, salvaged, str(error))

    async def _preserve(self, step: StepContext, salvaged: WorkSalvaged) -> Outcome:
        space = await Workspace.of(step)

        async def saved() -> Run:
            if step.item.discard_work:
                return space.run.but(commit=None, unsaved=())
            unsaved = space.run.start and not space.run.commit and space.run.worktree.exists()
            return (await save_work(space) if unsaved else space).run.without_markers

        space = Workspace(step, await step.journal.once("save", Run, saved), space.repository)
        landing = await already_landed(space) if await began_landing(space) else None
        disposition = await clean_up(space, landing)
        kept = disposition.preservation_ref
        summary = f"preserved on {kept}" if kept else "nothing to preserve"
        changes = [space.saved, record_disposition(step.item.id, disposition)]
        return Outcome(summary, [salvaged], changes=changes)


def _left_in_place(run: Run, salvaged: WorkSalvaged, error: str) -> Outcome:
    gone = not (run.project.path / ".git").exists()
    cause = "; then ".join(dict.fromkeys([salvaged.detail, error]))
    cause = f"The repository is gone from {run.project.path}." if gone else cause
    advice = unpreserved.advice(run, repository_is_gone=gone)
    said = f"{one_line(cause, max(80, _ROOM_IN_A_REASON - len(advice)))} {advice}"

    def explain_stop(item: WorkItem) -> WorkItem:
        if not item.stop_requested:
            return item
        return item.but(stop_reason=f"{item.stop_reason or STOPPED}. {said}")

    change = partial(lifecycle.change, item_id=run.item_id, transition=explain_stop)
    return Outcome(said, [salvaged.but(detail=said)], success=False, changes=[change], output=error)
