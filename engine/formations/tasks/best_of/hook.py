"""Waking a task when its candidates are done, and stopping them if it ends first."""

from engine.formations.tasks.best_of.candidates import are_done
from engine.work import lifecycle, parking
from engine.work.conditions import Conditions
from engine.work.hooks import WorkHook
from stores.database import Tx
from stores.dispatch import steps
from stores.store import Store
from stores.work import items
from stores.work.items import WorkItem


class BestOfHook(WorkHook):
    def ended(self, tx: Tx, item: WorkItem, store: Store) -> None:
        if item.best_of:
            live = (it for it in items.candidates_for(tx, item.id) if it.state.is_live)
            lifecycle.withdraw(tx, live, f"its task, {item.id}, has ended")

    def has_due_work(self, tx: Tx, conditions: Conditions) -> bool:
        return bool(_to_wake(tx))

    def queue_due_work(self, tx: Tx, conditions: Conditions) -> None:
        """Not in `ended`, which a candidate that is cancelled in the queue never reaches."""
        for task in _to_wake(tx):
            parking.look_again_at(tx, task)


def _to_wake(tx: Tx) -> list[WorkItem]:
    waiting = (it for it in items.occupying(tx) if it.awaits_candidates and are_done(tx, it))
    return [
        it for it in waiting if (step := steps.next_in(tx, it.root_event_id)) and not step.wake_at
    ]
