"""What happens to any item that is stopped, or whose block fails: its work is kept."""

from functools import partial

from engine.core import Change, Observer, Outcome, StepContext
from engine.core.payloads import WorkInterrupted
from engine.formations.shared.agent_sessions import end_open_sessions
from engine.formations.shared.payloads import WorkSalvaged
from engine.landing.capture import save_work
from engine.landing.land import already_landed
from engine.landing.put_away import put_away
from engine.landing.workspace import Workspace
from engine.work import lifecycle
from stores import runs
from stores.runs import Run
from stores.work_item import Disposition, WorkItem


def record_disposition(item_id: str, disposition: Disposition) -> Change:
    def record(item: WorkItem) -> WorkItem:
        whole = disposition.after(item.outcome)
        return item.but(disposition=None if whole == Disposition() else whole)

    return partial(lifecycle.change, item_id=item_id, transition=record)


class SalvageWork(Observer[WorkInterrupted]):
    """If this fails too, the worktree is left exactly as it is."""

    name = "Salvage Work"
    sinks_on = (WorkInterrupted,)
    needs_item = True

    async def run(self, payload: WorkInterrupted, step: StepContext) -> Outcome:
        await end_open_sessions(step)
        salvaged = WorkSalvaged(kind=step.item.kind, detail=payload.detail, code=payload.code)
        if await step.read(partial(runs.find, item_id=step.item.id)) is None:
            return Outcome("nothing had been done", [salvaged])
        space = await Workspace.of(step)

        async def saved() -> Run:
            if step.item.discard_work:
                return space.run.but(commit=None, unsaved=())
            unsaved = space.run.start and not space.run.commit and space.run.worktree.exists()
            return (await save_work(space) if unsaved else space).run

        space = Workspace(step, await step.journal.once("save", Run, saved), space.repository)
        disposition = await put_away(space, await already_landed(space))
        kept = disposition.preservation_ref
        summary = f"preserved on {kept}" if kept else "nothing to preserve"
        changes = [space.saved, record_disposition(step.item.id, disposition)]
        return Outcome(summary, [salvaged], changes=changes)
