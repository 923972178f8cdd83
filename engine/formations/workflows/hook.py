"""Waking a run whose `wait` node may have what it is waiting for."""

from collections.abc import Iterator

from engine.work import parking
from engine.work.conditions import Conditions
from engine.work.hooks import WorkHook
from stores import events, times
from stores.database import Tx
from stores.dispatch import steps
from stores.work import items, pauses, workflow_runs
from stores.work.items import WorkItem
from stores.work.workflow_runs import WorkflowRun


class WaitHook(WorkHook):
    def has_due_work(self, tx: Tx, conditions: Conditions) -> bool:
        """Every wait has a timeout, so an engine stays for it as for any wait on time."""
        return any(item.lane not in pauses.paused(tx) for item, _ in _waiting(tx))

    def queue_due_work(self, tx: Tx, conditions: Conditions) -> None:
        for item, run in _waiting(tx):
            step = steps.next_in(tx, item.root_event_id)
            asleep = step and step.wake_at and step.wake_at > times.now()
            if asleep and any(
                it.until and it.event_type and events.of_types_after(tx, [it.event_type], it.seen)
                for it in run.waits.values()
            ):
                parking.look_again_at(tx, item)


def is_waited_for(tx: Tx, event_type: str) -> bool:
    runs = (workflow_runs.find(tx, item.id) for item in items.occupying(tx))
    return any(it.event_type == event_type for run in runs if run for it in run.waits.values())


def _waiting(tx: Tx) -> Iterator[tuple[WorkItem, WorkflowRun]]:
    for item in items.occupying(tx):
        if item.aside and (run := workflow_runs.find(tx, item.id)) and run.waits:
            yield item, run
