"""Delivering alerts beside the main loop, one at a time to each target.

An attempt is a detached process under a key, as an agent's run is. An engine that stops in the
middle of one leaves it running, and the next reads how it ended instead of sending again.
Reading an event and owing its alert commit together.
"""

import asyncio
import logging
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from engine.core.retry import retry_commit
from engine.gateways.alerts import send
from engine.gateways.processes import Processes, end_all
from engine.hosting.alerts import messages
from engine.work.conditions import Conditions
from stores import events, marks, times
from stores.database import Tx
from stores.errors import FoundryError, SettingsError
from stores.hosting import alerts
from stores.hosting.alerts import Delivery
from stores.settings.notifications import AlertTarget, Notifications
from stores.store import Store
from stores.text import digest

_MARK = "alerted_seq"
_PAUSES = [timedelta(minutes=minutes) for minutes in (1, 5, 30, 120, 480)]

log = logging.getLogger(__name__)


class Notifier:
    def __init__(self, store: Store, on_done: Callable[[], None]) -> None:
        self._store = store
        self._on_done = on_done
        self._settings: Notifications | None = None
        self._out: dict[str, asyncio.Task[None]] = {}

    @property
    def busy(self) -> bool:
        return bool(self._out)

    async def clear_leftovers(self) -> None:
        wanted = set(map(self._folder, await self._store.db.read(alerts.pending)))
        for folder in set(self._store.home.outbox.glob("*")) - wanted:
            await end_all(folder)

    async def send_due(self) -> datetime | None:
        """Starts what is due without waiting for it. Returns when the next retry is."""
        # Before reading: an attempt that ends during the read may still look pending in it.
        self._out = {key: task for key, task in self._out.items() if not task.done()}
        try:
            settings = self._store.notifications.current()
        except SettingsError:  # The engine reports it, and what is owed waits for the mending.
            return None
        if settings is self._settings and not settings.targets:
            return None
        self._settings = settings
        refresh = partial(_refresh, settings, Conditions.of(self._store))
        pending, now = await retry_commit(self._store, refresh), times.now()
        targets = {target.key: target for target in settings.targets}
        for each in pending:
            if each.due_at and each.due_at <= now and each.target not in self._out:
                task = asyncio.create_task(self._attempt(each, targets[each.target]))
                task.add_done_callback(lambda _: self._on_done())
                self._out[each.target] = task
        return min((it.due_at for it in pending if it.due_at and it.due_at > now), default=None)

    async def close(self) -> None:
        for task in self._out.values():
            task.cancel()
        await asyncio.gather(*self._out.values(), return_exceptions=True)

    async def _attempt(self, delivery: Delivery, target: AlertTarget) -> None:
        folder = self._folder(delivery)
        processes = Processes(folder / str(delivery.attempts), "", partial(asyncio.sleep, 0))
        try:
            fault = await send(delivery.alert, target, processes, folder)
        except (FoundryError, OSError) as error:
            fault = f"it could not be started: {error}"
        tried = await retry_commit(self._store, partial(_note_attempt, delivery, fault))
        if fault:
            outlook = "It will be tried again" if tried.due_at else "That was the last try"
            log.warning("An alert to %s was not sent: %s. %s.", target.label, fault, outlook)
        await end_all(folder)

    def _folder(self, delivery: Delivery) -> Path:
        return self._store.home.outbox / digest(f"{delivery.alert.id} {delivery.target}")


def _refresh(settings: Notifications, conditions: Conditions, tx: Tx) -> list[Delivery]:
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
    standing = [*messages.caps(tx, conditions), *messages.of_initiatives(tx)]
    for alert in [*found, *standing, *messages.of_pull_requests(tx)]:
        for target in targets if alert.topic in settings.topics else ():
            alerts.enqueue(tx, Delivery(alert=alert, target=target, due_at=times.now()))
    return alerts.pending(tx)


def _note_attempt(delivery: Delivery, fault: str | None, tx: Tx) -> Delivery:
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
