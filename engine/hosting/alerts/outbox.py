"""What is owed to each target. Reading an event and owing its alert commit together."""

from datetime import timedelta

from engine.hosting.alerts import messages
from engine.work.conditions import Conditions
from stores import events, marks, times
from stores.database import Tx
from stores.hosting import alerts
from stores.hosting.alerts import Delivery
from stores.settings.notifications import Notifications

_MARK = "alerted_seq"
_PAUSES = [timedelta(minutes=minutes) for minutes in (1, 5, 30, 120, 480)]


def refresh(settings: Notifications, conditions: Conditions, tx: Tx) -> list[Delivery]:
    """Returns what is pending. What happened while there was no target is never sent."""
    targets = [target.key for target in settings.targets]
    for delivery in alerts.pending(tx):
        if delivery.target not in targets:
            alerts.save(tx, delivery.but(due_at=None))
    if not targets:
        marks.remove(tx, _MARK)
        return []
    mark = marks.get(tx, _MARK)
    found, seq = messages.since(tx, events.last_seq(tx) if mark is None else int(mark))
    if seq != mark:
        marks.put(tx, _MARK, seq)
    for alert in [*found, *messages.caps(tx, conditions), *messages.of_initiatives(tx)]:
        for target in targets if alert.topic in settings.topics else ():
            alerts.enqueue(tx, Delivery(alert=alert, target=target, due_at=times.now()))
    return alerts.pending(tx)


def note_attempt(delivery: Delivery, fault: str | None, tx: Tx) -> Delivery:
    now, again = times.now(), fault is not None and delivery.attempts < len(_PAUSES)
    # A target that is down is left alone for a while, rather than tried with its whole backlog.
    for other in alerts.pending(tx) if fault else ():
        if other.target == delivery.target and other.due_at:
            alerts.save(tx, other.but(due_at=max(other.due_at, now + _PAUSES[0])))
    tried = delivery.but(
        attempts=delivery.attempts + 1,
        fault=fault,
        due_at=now + _PAUSES[delivery.attempts] if again else None,
    )
    alerts.save(tx, tried)
    return tried
