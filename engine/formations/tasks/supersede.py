from functools import partial

from engine.change.payloads import TaskRunCompleted
from engine.core import Mutator, Outcome, StepContext
from engine.landing.guards import landed_by_owner
from engine.landing.supersession import Examined, examine, open_with_work, settle_superseded
from engine.landing.workspace import Workspace
from engine.work.ledger import open_attempts


class SettleSupersededWork(Mutator[TaskRunCompleted]):
    """A landing settles the items it follows up, and any other whose work trunk now holds."""

    name = "Settle Superseded Work"
    sinks_on = (TaskRunCompleted,)
    needs_item = True

    def accepts(self, payload: TaskRunCompleted) -> bool:
        return payload.landed or payload.success

    async def run(self, payload: TaskRunCompleted, step: StepContext) -> Outcome:
        linked = await step.read(partial(open_attempts, item=step.item)) if payload.landed else []
        others = await step.read(partial(open_with_work, project=step.item.project))
        if not linked and not others:
            return Outcome("nothing else is open")
        space = await Workspace.of(step)
        if space.run.onto:  # What that branch holds has not reached trunk.
            others = []
        trunk = await space.trunk(fetch=False)

        async def examine_all() -> list[Examined]:
            commit, via = payload.preservation_ref, step.item.id
            return [
                *(
                    Examined(item_id=it.id, trunk_commit=commit, explanation="followed up", via=via)
                    for it in linked
                ),
                *[
                    await examine(trunk, it, allowed=it.id == landed_by_owner(step))
                    for it in others
                    if it not in linked
                ],
            ]

        examined = await step.journal.once("examine", list[Examined], examine_all)
        changes = await settle_superseded(step, space.project, trunk, examined)
        return Outcome(
            f"settled {len(changes)} of {len(examined)} open",
            changes=changes,
            output="\n".join(f"{one.item_id}: {one.explanation}" for one in examined),
        )

    def simulate(self, payload: TaskRunCompleted, step: StepContext) -> Outcome:
        return Outcome("would settle superseded work")
