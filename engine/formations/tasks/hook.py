"""Which of the work that a red trunk held up is to be taken up again by itself."""

from engine.formations.tasks.payloads import ExecutionRequested, request_of
from engine.work.hooks import WorkHook
from stores.database import Tx
from stores.store import Store
from stores.work import items, runs
from stores.work.items import Kind, LandBlocked, State, WorkItem


class RedTrunkHook(WorkHook):
    def ended(self, tx: Tx, item: WorkItem, store: Store) -> None:
        """A mission carries its own work on, and upkeep starts afresh the next time it is due."""
        outcome = item.outcome
        if outcome.land_blocked != LandBlocked.TRUNK_RED or item.state is not State.PRESERVED:
            return
        request, run = request_of(tx, item), runs.find(tx, item.id)
        in_initiative = isinstance(request, ExecutionRequested) and request.initiative
        is_task = request and item.kind in (Kind.TASK, Kind.MAJOR_UPGRADE) and not in_initiative
        if is_task and outcome.preservation_ref and run and run.red_base:
            reason = f"{item.reason}. It is taken up again once {run.target} is green"
            waits = outcome.but(red_trunk=run.red_base.commit)
            items.save(tx, item.but(reason=reason, disposition=waits))
