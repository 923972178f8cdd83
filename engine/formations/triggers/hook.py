"""Giving each trigger the events that have come since it last looked."""

from engine.work.conditions import Conditions
from engine.work.hooks import WorkHook
from stores import events
from stores.database import Tx
from stores.events import Logged
from stores.hosting import triggers
from stores.hosting.triggers import Trigger


class TriggerHook(WorkHook):
    """A run and the note that its event was seen commit together, so no restart repeats one."""

    def has_due_work(self, tx: Tx, conditions: Conditions) -> bool:
        unseen = any(_unseen(tx, trigger) for trigger in triggers.enabled(tx))
        return unseen and not conditions.unreadable

    def queue_due_work(self, tx: Tx, conditions: Conditions) -> None:
        # With the registry broken, each event would be spent on a project that seems to be gone.
        for trigger in [] if conditions.unreadable else triggers.enabled(tx):
            if unseen := _unseen(tx, trigger):
                from engine.formations.triggers.firing import consider  # Which loads Jinja.

                triggers.save(tx, consider(tx, conditions, trigger, unseen))


def _unseen(tx: Tx, trigger: Trigger) -> list[Logged]:
    return events.of_types_after(tx, trigger.event_types, trigger.seen)
