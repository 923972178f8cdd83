"""Firing the triggers that have a schedule, by the same rules as sentinels."""

from datetime import datetime

from engine.formations.triggers.firing import entries_of, fire
from engine.hosting.due_firings import due_on
from engine.work.conditions import Conditions
from stores import times
from stores.database import Tx
from stores.errors import InvalidInput
from stores.hosting import triggers
from stores.hosting.triggers import Trigger
from stores.settings.sentinels import firings_after


class TriggerTimer:
    def __init__(self) -> None:
        self._timed: list[Trigger] = []
        self._looked_at = times.now()
        self._next: datetime | None = None

    def fire_due(self, tx: Tx, conditions: Conditions) -> datetime | None:
        """Returns when the next is due. Working that out is dear, so it is kept until then."""
        now = times.now()
        timed = [] if conditions.unreadable else [it for it in triggers.enabled(tx) if it.schedules]
        if timed == self._timed and self._looked_at <= now < (self._next or times.END_OF_TIME):
            return self._next
        try:
            settled = [_settled(tx, conditions, it, now) for it in timed]
            upcoming = [next_firing(it, now) for it in settled]
        except InvalidInput:  # There is no time zone, which `trigger list` says.
            return None
        # As they are saved: if this does not commit, the next turn finds them different.
        self._timed, self._looked_at = settled, now
        self._next = min(filter(None, upcoming), default=None)
        return self._next


def next_firing(trigger: Trigger, now: datetime) -> datetime | None:
    after = max(now, trigger.history.settled_until)
    schedules = trigger.schedules if trigger.enabled else ()
    return min((next(firings_after(cron, after)) for cron in schedules), default=None)


def _settled(tx: Tx, conditions: Conditions, before: Trigger, now: datetime) -> Trigger:
    trigger = before
    for cron in before.schedules:
        found = due_on(cron, before.history.but(cron=cron), now)
        if found.history.settled_until != before.history.settled_until:
            trigger = trigger.but(history=trigger.history.but(settled_until=now))
        if found.missed:
            trigger = trigger.noting(found.missed)
        if found.due:
            at = times.rfc3339(found.due)
            tick = {"id": None, "type": "schedule", "project": trigger.project, "at": at}
            for on in (it for it in entries_of(tx, trigger) if it.schedule == cron):
                trigger = fire(tx, conditions, trigger, on, found.due, tick | {"payload": {}})
    if trigger != before:
        triggers.save(tx, trigger)
    return trigger
